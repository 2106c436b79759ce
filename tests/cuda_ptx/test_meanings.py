"""Instructions give the values that the PTX manual's definitions lead to.

With PTX_ON_GPU=1, the same kernels run on a GPU instead, and need no build.
"""

import struct
import unittest

from support import kernel, load

# fmt: off
# ruff: noqa: E501


def f32(x):
    return struct.unpack("<I", struct.pack("<f", x))[0]


def f64(x):
    return struct.unpack("<Q", struct.pack("<d", x))[0]


NAN, NAN64, ONES = 0x7FC00001, 0x7FF8000000000001, 0xFFFFFFFF
BOTH = "; selp.b32 %r0, 1, 0, %p3; @%p4 or.b32 %r0, %r0, 2"

# Code, its inputs and its result. Input n is in %pn, %hn, %rn and %dn, cut to 1, 16, 32 and 64 bits.
# The result is in one of %p0, %h0, %r0 and %d0.
SCALAR = [
    ("add.sat.s32 %r0, %r1, %r2", [2**31 - 1, 1], 2**31 - 1),
    ("mul.hi.s32 %r0, %r1, %r2", [-2, 3], ONES),
    ("mul.hi.u32 %r0, %r1, %r2", [-2, 3], 2),
    ("mul.hi.s64 %d0, %d1, %d2", [-(2**63), 4], -2),
    ("mul.hi.u64 %d0, %d1, %d2", [-1, -1], -2),
    ("mul.wide.u16 %r0, %h1, %h2", [-1, -1], 0xFFFE0001),
    ("mad.wide.s32 %d0, %r1, %r2, %d3", [-2, 2**30, 1], 1 - 2**31),
    ("mad.wide.u32 %d0, %r1, %r2, %d3", [-1, 2, 2], 2**33),
    ("mad.lo.s16 %h0, %h1, %h2, %h3", [300, 300, 1], 90001 - 65536),
    ("mul24.lo.s32 %r0, %r1, %r2", [0x01FFFFFF, 2], ONES - 1),
    ("div.s32 %r0, %r1, %r2", [-7, 2], 2**32 - 3),
    ("div.u32 %r0, %r1, %r2", [7, -1], 0),
    ("rem.u64 %d0, %d1, %d2", [-1, 10], 5),
    ("min.s16 %h0, %h1, %h2", [-1, 1], 0xFFFF),
    ("min.u16 %h0, %h1, %h2", [-1, 1], 1),
    ("popc.b64 %r0, %d1", [-2], 63),
    ("clz.b32 %r0, %r1", [0], 32),
    ("clz.b64 %r0, %d1", [5], 61),
    ("bfind.s32 %r0, %r1", [-1], ONES),
    ("bfind.s32 %r0, %r1", [-5], 2),
    ("bfind.shiftamt.u32 %r0, %r1", [0x100], 23),
    ("brev.b32 %r0, %r1", [6], 0x60000000),
    ("bfe.s32 %r0, %r1, %r2, %r3", [0xF80, 4, 4], 0xFFFFFFF8),
    ("bfe.s32 %r0, %r1, %r2, %r3", [0x80000000, 28, 8], 0xFFFFFFF8),
    ("bfe.s32 %r0, %r1, %r2, %r3", [-1, 4, 0], 0),
    ("bfe.u32 %r0, %r1, %r2, %r3", [0x80000000, 28, 8], 8),
    ("bfi.b32 %r0, %r1, %r2, %r3, %r4", [0xAB, 0x11111111, 28, 8], 0xB1111111),
    ("bfi.b64 %d0, %d1, %d2, %r3, %r4", [7, 9, 32, 32], 0x700000009),
    ("dp4a.s32.u32 %r0, %r1, %r2, %r3", [0x01FF0280, 0xFF030201, 1000], 1000 - 128 + 4 - 3 + 255),
    ("dp2a.hi.s32.s32 %r0, %r1, %r2, %r3", [0xFFFF0100, 0x80020909, 1], 1 + 512 + 128),
    ("dp2a.lo.u32.u32 %r0, %r1, %r2, %r3", [0xFFFF0100, 0x09090280, 0], 0x8000 + 0x1FFFE),
    ("shl.b32 %r0, %r1, %r2", [1, 32], 0),
    ("shr.s16 %h0, %h1, %r2", [0x8000, 99], 0xFFFF),
    ("shr.u64 %d0, %d1, %r2", [-1, 64], 0),
    ("shf.l.wrap.b32 %r0, %r1, %r2, %r3", [0xA0000000, 1, 36], 0x1A),
    ("shf.r.clamp.b32 %r0, %r1, %r2, %r3", [5, 6, 36], 6),
    ("lop3.b32 %r0, %r1, %r2, %r3, 0xCA", [0xFF00, 0x1234, 0x5678], 0x1278),
    ("prmt.b32 %r0, %r1, %r2, %r3", [0x33228100, 0x77665544, 0xFFFF49F1], 0x44FF0081),
    ("mov.b64 {%h1, %h0, %h2, %h3}, %d1", [0x4444333322221111], 0x2222),
    ("mov.b64 %d0, {%r1, %r2}", [1, 2], 0x200000001),
    # The carry flag.
    ("add.cc.u32 %r3, %r1, %r2; addc.u32 %r0, %r2, 0", [ONES, 1], 2),
    ("sub.cc.u32 %r3, %r1, %r2; subc.u32 %r0, %r2, 0", [4, 5], 4),
    ("sub.cc.u64 %d3, %d1, %d2; subc.u64 %d0, %d2, 0", [5, 5], 5),
    ("sub.cc.u32 %r3, %r1, %r2; addc.u32 %r0, 0, 0", [4, 5], 0),
    ("sub.cc.u32 %r3, %r1, %r2; addc.u32 %r0, 0, 0", [5, 5], 1),
    ("mad.lo.cc.u32 %r3, %r1, %r1, %r2; madc.hi.u32 %r0, %r1, %r1, 0", [ONES, ONES], ONES),
    # Floats.
    ("add.rn.f32 %r0, %r1, %r2", [NAN, f32(1)], 0x7FFFFFFF),
    ("add.rn.f32 %r0, %r1, %r2", [1, 1], 2),
    ("add.rn.ftz.f32 %r0, %r1, %r2", [1, 1], 0),
    ("add.rp.f32 %r0, %r1, %r2", [f32(1), 1], f32(1) + 1),
    ("sub.rm.f32 %r0, %r1, %r1", [f32(1)], f32(-0.0)),
    ("mul.rn.sat.f32 %r0, %r1, %r2", [NAN, f32(1)], 0),
    ("fma.rn.f32 %r0, %r1, %r1, %r2", [f32(1 + 2**-12), f32(-1 - 2**-11)], f32(2**-24)),
    ("fma.rz.f64 %d0, %d1, %d1, %d2", [f64(1), f64(-(2**-80))], f64(1) - 1),
    ("div.rn.f32 %r0, %r1, %r2", [f32(1), f32(3)], 0x3EAAAAAB),
    ("copysign.f32 %r0, %r1, %r2", [f32(-1), f32(5)], f32(-5)),
    ("max.f32 %r0, %r1, %r2", [NAN, f32(-1)], f32(-1)),
    ("max.NaN.f32 %r0, %r1, %r2", [f32(-1), NAN], 0x7FFFFFFF),
    ("max.NaN.f32 %r0, %r1, %r2", [0, f32(-0.0)], 0),
    ("min.f64 %d0, %d1, %d2", [0, f64(-0.0)], f64(-0.0)),
    ("rcp.approx.ftz.f64 %d0, %d1", [f64(2) + 1], f64(0.5)),
    # Floats of 16 bits.
    ("add.rn.f16x2 %r0, %r1, %r2", [0x7BFF3C00, 0x4C001000], 0x7C003C00),
    ("sub.rn.f16x2 %r0, %r1, %r2", [0x7C000400, 0x7C000001], 0x7FFF03FF),
    ("mul.rn.f16 %h0, %h1, %h2", [0x8003, 0x3800], 0x8002),
    ("fma.rn.bf16x2 %r0, %r1, %r2, %r3", [0x3FC03FC0, 0x3F813F81, 0x00008001], 0x3FC23FC1),
    ("fma.rn.relu.f16 %h0, %h1, %h1, %h2", [0x3C00, 0xC000], 0),
    ("neg.bf16x2 %r0, %r1", [0x0000BF80], 0x80003F80),
    ("abs.f16x2 %r0, %r1", [0xFC008001], 0x7C000001),
    ("max.NaN.f16x2 %r0, %r1, %r2", [0x7E008000, 0x3C000000], 0x7FFF0000),
    ("max.bf16x2 %r0, %r1, %r2", [0x7FC0BF80, 0x3F80C000], 0x3F80BF80),
    ("min.NaN.bf16 %h0, %h1, %h2", [0, 0x8000], 0x8000),
    # Comparison.
    ("setp.ne.f32 %p0, %r1, %r1", [NAN], 0),
    ("setp.neu.f32 %p0, %r1, %r1", [NAN], 1),
    ("setp.ltu.f64 %p0, %d1, %d2", [NAN64, 0], 1),
    ("setp.lo.u32 %p0, %r1, %r2", [-1, 1], 0),
    ("setp.lt.and.s32 %p3|%p4, %r1, %r2, !%p3" + BOTH, [2, 1, 0], 2),
    ("setp.lt.xor.s32 %p3|%p4, %r1, %r2, %p3" + BOTH, [2, 1, 1], 1),
    ("setp.gtu.f16x2 %p3|%p4, %r1, %r2" + BOTH, [0x7E003C00, 0x3C003C00], 2),
    ("set.gt.u32.f16x2 %r0, %r1, %r2", [0x40000000, 0x3C008000], 0xFFFF0000),
    ("set.equ.f16x2.f16x2 %r0, %r1, %r2", [0x40007E00, 0x3C000000], 0x00003C00),
    ("set.le.f32.s32 %r0, %r1, %r2", [-1, 0], f32(1)),
    ("set.eq.u32.f32 %r0, %r1, %r2", [0, f32(-0.0)], ONES),
    # Conversion.
    ("cvt.s32.s8 %r0, %h1", [0x1280], 0xFFFFFF80),
    ("cvt.u64.s32 %d0, %r1", [-1], -1),
    ("cvt.s8.s32 %h0, %r1", [0x180], 0xFF80),
    ("cvt.sat.u8.s32 %r0, %r1", [-5], 0),
    ("cvt.sat.s8.u32 %r0, %r1", [-5], 127),
    ("cvt.rni.s32.f32 %r0, %r1", [f32(2.5)], 2),
    ("cvt.rni.sat.s8.f32 %r0, %r1", [f32(-200)], 0xFFFFFF80),
    ("cvt.rzi.s32.f32 %r0, %r1", [NAN], 0),
    ("cvt.rzi.s32.f64 %r0, %d1", [NAN64], 2**31),
    ("cvt.rzi.u64.f32 %d0, %r1", [NAN], 2**63),
    ("cvt.rzi.s64.f64 %d0, %d1", [f64(2**63)], 2**63 - 1),
    ("cvt.rmi.f32.f32 %r0, %r1", [f32(-0.5)], f32(-1)),
    ("cvt.rn.f32.u64 %r0, %d1", [2**60 + 2**36 + 1], f32(2**60) + 1),
    ("cvt.rz.f32.s32 %r0, %r1", [2**31 - 1], f32(2**31) - 1),
    ("cvt.rn.f16.f64 %h0, %d1", [f64(1 + 2**-11 + 2**-40)], 0x3C01),
    ("cvt.rn.f16.f32 %h0, %r1", [f32(65520)], 0x7C00),
    ("cvt.rz.f16.f32 %h0, %r1", [f32(1e9)], 0x7BFF),
    ("cvt.rn.bf16.f32 %h0, %r1", [0x00018000], 2),
    ("cvt.f32.f16 %r0, %h1", [0x8001], f32(-(2**-24))),
    ("cvt.rn.f16x2.f32 %r0, %r1, %r2", [f32(1), NAN], 0x3C007FFF),
    ("cvt.rn.bf16x2.f32 %r0, %r1, %r2", [0x3F808000, 0x3F818000], 0x3F803F82),
    ("cvt.pack.sat.s8.s32.b32 %r0, %r1, %r2, %r3", [300, -300, 0x12345678], 0x56787F80),
    ("cvt.pack.sat.u16.s32 %r0, %r1, %r2", [-1, 70000], 0x0000FFFF),
    # Video.
    ("vmax4.s32.s32.s32 %r0, %r1, %r2, %r3", [0x807F01FF, 0x7F80FF00, 0], 0x7F7F0100),
    ("vmax2.u32.u32.u32 %r0.h1, %r1, %r2, %r3", [0x80000001, 0x7FFF0002, 0x1234], 0x80001234),
    ("vadd4.u32.u32.u32.sat %r0, %r1, %r2, %r3", [0xFF800100, 0x01800100, 0], 0xFFFF0200),
    ("vabsdiff4.u32.u32.u32.add %r0, %r1, %r2, %r3", [0x000A0001, 0x05000003, 100], 117),
    ("vavrg4.s32.s32.s32 %r0, %r1, %r2, %r3", [0xFE01, 0xFF02, 0], 0xFE02),
    ("vsub2.s32.s32.s32 %r0, %r1.h01, %r2.h22, %r3", [0x00050007, 0x00090001, 0], 0x00060004),
    ("vset4.s32.u32.lt %r0, %r1, %r2, %r3", [0x80010280, 0x00028000, 0], 0x01010101),
    # Memory, calls and branches.
    ("ld.global.nc.L1::no_allocate.L2::128B.s8 %r0, [%mine+9]", [0x8000], 0xFFFFFF80),
    ("ld.global.cs.v4.u8 {%h1, %h2, %h0, %h3}, [%mine+8]", [0x04030201], 3),
    ("st.global.cg.v2.u16 [%mine+8], {%h2, %h1}; ld.u32 %r0, [%mine+8]", [1, 2], 0x10002),
    ("ld.param.v2.u32 {%r1, %r0}, [squares+8]", [], 9),
    ("mov.b64 %d2, squares; add.s64 %d2, %d2, %d1; ld.param.u32 %r0, [%d2+-4]", [24], 25),
    ("mov.u64 %d2, table; add.s64 %d2, %d2, %d1; ld.const.u8 %r0, [%d2]", [2], 30),
    (".local .align 8 .b8 depot[16]; mov.u64 %d2, depot; st.local.u64 [%d2+8], %d1; cvta.local.u64 %d2, %d2; ld.u32 %r0, [%d2+12]", [7 << 32], 7),
    ("atom.global.min.s32 %r0, [%mine+8], %r2; ld.global.u32 %r1, [%mine+8]; sub.s32 %r0, %r0, %r1", [3, -4], 7),
    ("atom.cas.b64 %d3, [%mine+8], %d1, %d2; atom.cas.b64 %d3, [%mine+8], %d1, 0; atom.exch.b64 %d0, [%mine+8], 0", [3, 4], 4),
    ("red.global.add.f32 [%mine+8], %r1; ld.global.u32 %r0, [%mine+8]", [1], 0),
    ("{ .reg .b32 x, %r1; mov.b32 %r1, 5; { .reg .b32 x; mov.b32 x, 9; } mov.b32 x, %r1; mov.b32 %r2, x; } add.s32 %r0, %r1, %r2", [1], 6),
    (".param .b32 in; .param .b32 out; st.param.b32 [in], %r1; call.uni (out), twice, (in); ld.param.b32 %r0, [out]", [21], 42),
    ("list: .branchtargets one, two; brx.idx %r1, list; one: add.s32 %r0, %r0, 1; two: add.s32 %r0, %r0, 2", [1], 2),
]

SHARED_SLOT = "mov.u32 %r4, dynamic; mad.lo.u32 %r4, %t, 16, %r4; "
# Code for 64 threads, whose words of the buffer start as 100 and more, and each one's result in %r0.
TOGETHER = [
    ("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1", lambda t: t ^ 5),
    ("shfl.sync.up.b32 %r0|%p0, %t, 3, 0x1800, -1; @!%p0 add.s32 %r0, %r0, 100", lambda t: t - 3 if t % 8 >= 3 else t + 100),
    ("shfl.sync.down.b32 %r0, %t, 2, 0x101f, -1", lambda t: t + 2 if t % 16 < 14 else t),
    ("shfl.sync.idx.b32 %r0, %t, 6, 0x1c1f, -1", lambda t: t // 4 * 4 + 2),
    ("and.b32 %r1, %t, 16; shl.b32 %r1, 0xffff, %r1; shfl.sync.bfly.b32 %r0, %t, 1, 31, %r1", lambda t: t ^ 1),
    ("setp.lt.u32 %p1, %t, 35; vote.sync.ballot.b32 %r0, !%p1, -1", lambda t: 0 if t < 32 else 0xFFFFFFF8),
    ("setp.lt.u32 %p1, %t, 35; vote.sync.all.pred %p2, %p1, -1; vote.sync.uni.pred %p3, %p1, -1; vote.sync.any.pred %p4, %p1, -1; and.pred %p3, %p3, %p2" + BOTH, lambda t: 3 if t < 32 else 2),
    ("sub.s32 %r1, 40, %t; redux.sync.min.s32 %r0, %r1, -1", lambda t: 9 if t < 32 else 2**32 - 23),
    ("setp.lt.u32 %p1, %t, 35; bar.red.popc.u32 %r0, 0, %p1", lambda t: 35),
    ("mov.u32 %r0, %lanemask_le", lambda t: 2 ** (t % 32 + 1) - 1),
    (SHARED_SLOT + "st.shared.v4.u32 [%r4], {0, 0, %t, 0}; bar.warp.sync -1; xor.b32 %r1, %t, 1; mov.u32 %r4, dynamic; mad.lo.u32 %r4, %r1, 16, %r4; ld.shared.v2.u32 {%r0, %r1}, [%r4+8]", lambda t: t ^ 1),
    (".shared .align 4 .b8 total[4]; " + SHARED_SLOT + "st.shared.u32 [total], 0; bar.sync 0; red.shared.add.u32 [total], %t; st.shared.u32 [%r4], 0; bar.sync 0; cvta.shared.u64 %d1, total; ld.u32 %r0, [%d1]", lambda t: 2016),
    (SHARED_SLOT + "cp.async.ca.shared.global [%r4], [%mine], 8; cp.async.commit_group; cp.async.wait_group 0; ld.shared.u32 %r0, [%r4]", lambda t: 100 + t),
    (SHARED_SLOT + "st.shared.u32 [%r4], -1; and.b32 %r1, %t, 1; cp.async.ca.shared.global [%r4], [%mine], 4, %r1; cp.async.wait_all; ld.shared.u32 %r0, [%r4]", lambda t: t % 2 * (100 + t)),
]

# fmt: on

PRELUDE = """
.extern .shared .align 16 .b8 dynamic[];
.const .align 1 .b8 table[4] = {10, 20, 30};
.func (.param .b32 result) twice(.param .b32 x)
{
    .reg .b32 %r;
    ld.param.b32 %r, [x]; add.s32 %r, %r, %r; st.param.b32 [result], %r;
    ret;
}
"""
CLEAR = "mov.pred %p0, 0; mov.b16 %h0, 0; mov.b32 %r0, 0; mov.b64 %d0, 0;"
GATHER = """
    cvt.u64.u16 %d1, %h0; cvt.u64.u32 %d2, %r0; selp.b64 %d3, 1, 0, %p0;
    or.b64 %d0, %d0, %d1; or.b64 %d0, %d0, %d2; or.b64 %d0, %d0, %d3;
    st.global.u64 [%mine], %d0; add.s64 %mine, %mine, 40
"""


def scalar_case(code, count):
    inputs = "".join(
        f"ld.global.u64 %d{n}, [%mine+{8 * n}]; cvt.u32.u64 %r{n}, %d{n};"
        f"cvt.u16.u64 %h{n}, %d{n}; setp.ne.b64 %p{n}, %d{n}, 0;\n"
        for n in range(1, count + 1)
    )
    return f"{CLEAR}\n{inputs}{{ {code}; }}{GATHER}"


class Meanings(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scalar = ";".join(scalar_case(code, len(inputs)) for code, inputs, _ in SCALAR)
        together = [
            kernel(f"together{i}", f"{code}; cvt.u64.u32 %d0, %r0; st.global.u64 [%mine], %d0")
            for i, (code, _) in enumerate(TOGETHER)
        ]
        cls.module = load(PRELUDE + kernel("scalar", scalar) + "".join(together))
        cls.addClassCleanup(cls.module.close)

    def test_one_thread(self):
        words = [word for _, inputs, _ in SCALAR for word in [0xBAD, *inputs, 0, 0, 0, 0][:5]]
        results = self.module.run("scalar", words)[::5]
        for (code, inputs, expected), result in zip(SCALAR, results, strict=True):
            with self.subTest(code, inputs=inputs):
                self.assertEqual(hex(result), hex(expected % 2**64))

    def test_threads_together(self):
        for i, (code, expected) in enumerate(TOGETHER):
            with self.subTest(code):
                results = self.module.run(f"together{i}", range(100, 164), threads=64, shared=1024)
                self.assertEqual(results, [expected(t) for t in range(64)])
