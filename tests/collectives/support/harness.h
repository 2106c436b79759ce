/* What the scenarios of comm-test share. A scenario runs on every rank of MPI_COMM_WORLD, and the
 * first check that fails ends the job. */
#ifndef PROGRAMS_HARNESS_H
#define PROGRAMS_HARNESS_H

#include <tensor/comm.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

extern int rank, ranks;
/* What follows the scenario's name and an equals sign on the command line, or "". */
extern const char *argument;

_Noreturn void fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void expect_status(const char *file, int line, tensor_status status, tensor_status expected,
                   const char *text);

#define CHECK(condition, ...) ((condition) ? (void)0 : fail(__FILE__, __LINE__, __VA_ARGS__))
#define ASSERT(condition) CHECK(condition, "%s", #condition)
/* The call must give this status, and a message that contains this text. */
#define FAILS(call, status, text) expect_status(__FILE__, __LINE__, call, status, text)
#define OK(call) FAILS(call, TENSOR_OK, NULL)
#define REFUSED(call, text) FAILS(call, TENSOR_ERR_ARGUMENT, text)

/* A barrier that yields the core, and leaves libtensor's requests alone. */
void meet(void);
/* Ends the job without MPI_Finalize(), which would wait for ranks that are lost. */
_Noreturn void leave(int status);

tensor_comm_options options_for(tensor_transport transport);
tensor_comm *open_comm(const tensor_comm_options *options);
/* Runs `body` on a new communicator of each transport. */
void on_each_transport(void (*body)(tensor_comm *comm));
tensor_coll_options coll_options(void);

/* A vector whose elements all have one value. */
tensor_t *vector_on(tensor_device *device, tensor_dtype dtype, int64_t length, double value);
tensor_t *vector(int64_t length, double value);
tensor_t *slice(const tensor_t *base, int64_t start, int64_t stop, int64_t step);
bool is_vector(const tensor_t *tensor, int64_t length, double value);
/* Frees the tensor at the end of the scenario, as those above are. */
tensor_t *keep(tensor_t *tensor);
void free_kept(void);

#endif
