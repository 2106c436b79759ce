"""Turns PTX into C that runs on the stand-in for CUDA. docs/cuda-ptx.md describes it.

parse.py         text to functions, variables and instructions
scope.py         names and operands to C
forms.py         the notation of the tables, and the search for an opcode's row
arithmetic.py    the table of instructions that work on registers
machine.py       the table of those that touch memory, branch or involve other threads
emit.py          the C file, with its counters
"""
