/* Follows a call to its end, when its received data can be flipped and its copy freed. */
#include "cluster/pmpi-faults.h"

#include <pthread.h>

typedef struct pending {
    struct pending *next;
    MPI_Request request;
    int index; /* among the requests of the wait or test that has claimed it */
    call call;
} pending;

static pending *unclaimed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void keep(pending *p)
{
    pthread_mutex_lock(&lock);
    p->next = unclaimed;
    unclaimed = p;
    pthread_mutex_unlock(&lock);
}

static void finish(call *c, int error, const MPI_Status *status)
{
    if (!error)
        flip_received(c, status);
    PMPI_Group_free(&c->group);
    free(c->copy);
}

int end_call(call *c, int error, const MPI_Status *status)
{
    if (!fault_count)
        return error;
    if (!may_flip_received())
        c->in.with = NOBODY;
    int done = error || !c->request || (!c->copy && c->in.with == NOBODY);
    MPI_Status early;
    /* Requests that end at once may all have the same handle. */
    if (!done) {
        PMPI_Request_get_status(*c->request, &done, &early);
        status = &early;
    }
    if (done) {
        finish(c, error, status);
        return error;
    }
    pending *p = allocate(sizeof *p);
    *p = (pending){.request = *c->request, .call = *c};
    if (c->in.with != NOBODY) /* The caller may free its type meanwhile. */
        PMPI_Type_dup(c->in.type, &p->call.in.type);
    keep(p);
    return error;
}

/* Takes calls off the list before MPI can give their handles to another thread. */
static pending *claim(int count, const MPI_Request *requests)
{
    pending *claimed = NULL;
    pthread_mutex_lock(&lock);
    for (pending **link = &unclaimed, *p; (p = *link);) {
        p->index = 0;
        while (p->index < count && requests[p->index] != p->request)
            p->index++;
        if (p->index >= count) {
            link = &p->next;
            continue;
        }
        *link = p->next;
        p->next = claimed;
        claimed = p;
    }
    pthread_mutex_unlock(&lock);
    return claimed;
}

/* A wait or a test. */
typedef struct {
    pending *claimed;
    const MPI_Request *requests;
    MPI_Status *statuses, *own;
} watch;

static watch begin_watch(int count, const MPI_Request *requests, MPI_Status *statuses, bool ignored)
{
    watch w = {.claimed = claim(count, requests), .requests = requests, .statuses = statuses};
    if (w.claimed && ignored)
        w.statuses = w.own = allocate((size_t)count * sizeof *w.own);
    return w;
}

/* `indices` says which request each status is for, or is null if each request has its own. */
static int end_watch(watch *w, int error, const int *indices)
{
    for (pending *p; (p = w->claimed);) {
        w->claimed = p->next;
        if (w->requests[p->index] != MPI_REQUEST_NULL) {
            keep(p);
            continue;
        }
        int place = indices ? 0 : p->index;
        while (indices && !error && indices[place] != p->index)
            place++;
        finish(&p->call, error, &w->statuses[place]);
        if (p->call.in.with != NOBODY)
            PMPI_Type_free(&p->call.in.type);
        free(p);
    }
    free(w->own);
    return error;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    watch w = begin_watch(1, request, status, status == MPI_STATUS_IGNORE);
    return end_watch(&w, PMPI_Wait(request, w.statuses), NULL);
}

int MPI_Test(MPI_Request *request, int *done, MPI_Status *status)
{
    watch w = begin_watch(1, request, status, status == MPI_STATUS_IGNORE);
    return end_watch(&w, PMPI_Test(request, done, w.statuses), NULL);
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses)
{
    watch w = begin_watch(count, requests, statuses, statuses == MPI_STATUSES_IGNORE);
    return end_watch(&w, PMPI_Waitall(count, requests, w.statuses), NULL);
}

int MPI_Testall(int count, MPI_Request requests[], int *done, MPI_Status statuses[])
{
    watch w = begin_watch(count, requests, statuses, statuses == MPI_STATUSES_IGNORE);
    return end_watch(&w, PMPI_Testall(count, requests, done, w.statuses), NULL);
}

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    watch w = begin_watch(count, requests, status, status == MPI_STATUS_IGNORE);
    return end_watch(&w, PMPI_Waitany(count, requests, index, w.statuses), index);
}

int MPI_Testany(int count, MPI_Request requests[], int *index, int *done, MPI_Status *status)
{
    watch w = begin_watch(count, requests, status, status == MPI_STATUS_IGNORE);
    return end_watch(&w, PMPI_Testany(count, requests, index, done, w.statuses), index);
}

int MPI_Waitsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status statuses[])
{
    watch w = begin_watch(count, requests, statuses, statuses == MPI_STATUSES_IGNORE);
    return end_watch(&w, PMPI_Waitsome(count, requests, done, indices, w.statuses), indices);
}

int MPI_Testsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status statuses[])
{
    watch w = begin_watch(count, requests, statuses, statuses == MPI_STATUSES_IGNORE);
    return end_watch(&w, PMPI_Testsome(count, requests, done, indices, w.statuses), indices);
}

/* MPI may still read the call's copy, so that is kept for ever. */
int MPI_Request_free(MPI_Request *request)
{
    static pending *abandoned;
    pending *p = claim(1, request);
    if (p) {
        pthread_mutex_lock(&lock);
        p->next = abandoned;
        abandoned = p;
        pthread_mutex_unlock(&lock);
    }
    return PMPI_Request_free(request);
}
