/*
 * Linked into a copy of hpstress, this stands between it and MPI, and misbehaves as the
 * environment says. Most settings are given to one rank only.
 *
 * FAULT_FLIP=OFFSET  changes that byte of every large message that arrives
 * FAULT_DROP=N       makes the Nth MPI_Alltoall deliver nothing
 * FAULT_NO_MEMORY    makes MPI_Alloc_mem fail
 * FAULT_RMDIR=PATH   removes that directory in the middle of the run
 * FAKE_NODE=N        puts the rank on node N, which has an awkward name
 * FAKE_COUNTERS      provides the cache's variables, which count MPI_Alltoall calls
 * FAKE_ENERGY_FILE   is given the next word of FAKE_ENERGY at each MPI_Alltoall
 * TRACE              prints how buffers are allocated and where they are
 * TRACE_PAGES        prints whether a short buffer's page is still that of the last call
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <hugepin.h>

/* Above any message that hpstress sends for its own purposes. */
enum { LARGE = 2048 };

static _Atomic long alltoall_calls;
static _Thread_local unsigned char *arriving;

static long setting(const char *name)
{
	const char *value = getenv(name);

	return value ? strtol(value, NULL, 10) : -1;
}

static int flip(int err, void *buffer, int count, MPI_Datatype type)
{
	long offset = setting("FAULT_FLIP");

	if (offset >= 0 && count >= LARGE && type != MPI_CHAR)
		((unsigned char *)buffer)[offset] ^= 0x10;
	return err;
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag,
	     MPI_Comm comm, MPI_Status *status)
{
	return flip(PMPI_Recv(buf, count, datatype, source, tag, comm, status), buf,
		    count, datatype);
}

int MPI_Sendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest,
		 int sendtag, void *recvbuf, int recvcount, MPI_Datatype recvtype,
		 int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
	return flip(PMPI_Sendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf,
				  recvcount, recvtype, source, recvtag, comm, status),
		    recvbuf, recvcount, recvtype);
}

int MPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
	       MPI_Op op, int root, MPI_Comm comm)
{
	return flip(PMPI_Reduce(sendbuf, recvbuf, count, datatype, op, root, comm),
		    recvbuf, count, datatype);
}

int MPI_Reduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[],
		       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
	return flip(PMPI_Reduce_scatter(sendbuf, recvbuf, recvcounts, datatype, op, comm),
		    recvbuf, recvcounts[0], datatype);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
		  MPI_Op op, MPI_Comm comm)
{
	return flip(PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm), recvbuf,
		    count, datatype);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
	return flip(PMPI_Bcast(buffer, count, datatype, root, comm), buffer, count,
		    datatype);
}

int MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype,
		  void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
	return flip(PMPI_Allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount,
				   recvtype, comm),
		    recvbuf, recvcount, recvtype);
}

int MPI_Allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype,
		   void *recvbuf, const int recvcounts[], const int displs[],
		   MPI_Datatype recvtype, MPI_Comm comm)
{
	return flip(PMPI_Allgatherv(sendbuf, sendcount, sendtype, recvbuf, recvcounts,
				    displs, recvtype, comm),
		    recvbuf, sendcount, recvtype);
}

int MPI_Win_create(void *base, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
		   MPI_Win *win)
{
	arriving = base;
	return PMPI_Win_create(base, size, disp_unit, info, comm, win);
}

int MPI_Get(void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
	    int target_rank, MPI_Aint target_disp, int target_count,
	    MPI_Datatype target_datatype, MPI_Win win)
{
	arriving = origin_addr;
	return PMPI_Get(origin_addr, origin_count, origin_datatype, target_rank,
			target_disp, target_count, target_datatype, win);
}

int MPI_Win_fence(int assertion, MPI_Win win)
{
	return flip(PMPI_Win_fence(assertion, win), arriving,
		    assertion & MPI_MODE_NOSUCCEED ? LARGE : 0, MPI_BYTE);
}

static void advance_energy(long call)
{
	const char *path = getenv("FAKE_ENERGY_FILE"), *word = getenv("FAKE_ENERGY");
	FILE *file;

	if (!path || !word)
		return;
	while (--call && strchr(word, ','))
		word = strchr(word, ',') + 1;
	file = fopen(path, "we");
	if (!file)
		abort();
	fprintf(file, "%.*s\n", (int)strcspn(word, ","), word);
	fclose(file);
}

static void trace_buffer(const void *send, unsigned char *receive)
{
	if (getenv("TRACE"))
		printf("trace offset %zu\n", (size_t)((uintptr_t)send % 4096));
	if (getenv("TRACE_PAGES")) {
		printf("trace page %s\n", receive[LARGE] ? "old" : "new");
		receive[LARGE] = 1;
	}
}

int MPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
		 int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
	static unsigned char elsewhere[LARGE];
	const char *doomed = getenv("FAULT_RMDIR");
	long call = ++alltoall_calls;

	if (doomed)
		rmdir(doomed);
	advance_energy(call);
	trace_buffer(sendbuf, recvbuf);
	if (call == setting("FAULT_DROP"))
		recvbuf = elsewhere;
	return flip(PMPI_Alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount,
				  recvtype, comm),
		    recvbuf, recvcount, recvtype);
}

int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void *baseptr)
{
	if (getenv("TRACE"))
		puts("trace allocation from mpi");
	return getenv("FAULT_NO_MEMORY") ? MPI_ERR_NO_MEM :
					   PMPI_Alloc_mem(size, info, baseptr);
}

__typeof__(hugepin_mpool_alloc) __real_hugepin_mpool_alloc, __wrap_hugepin_mpool_alloc;

int __wrap_hugepin_mpool_alloc(struct hugepin_mpool *pool, size_t size, size_t alignment,
			       void **memory)
{
	if (getenv("TRACE"))
		puts("trace allocation from pool");
	return __real_hugepin_mpool_alloc(pool, size, alignment, memory);
}

int MPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info,
			MPI_Comm *newcomm)
{
	if (getenv("FAKE_NODE"))
		return PMPI_Comm_split(comm, (int)setting("FAKE_NODE"), key, newcomm);
	return PMPI_Comm_split_type(comm, split_type, key, info, newcomm);
}

int MPI_Get_processor_name(char *name, int *resultlen)
{
	*resultlen = sprintf(name, "\"n%ld\033", setting("FAKE_NODE"));
	return MPI_SUCCESS;
}

/* The index of a fake variable is also how much it grows with each call. */
int MPI_T_pvar_get_index(const char *name, int var_class, int *pvar_index)
{
	if (!getenv("FAKE_COUNTERS") || var_class != MPI_T_PVAR_CLASS_COUNTER)
		return MPI_T_ERR_INVALID_NAME;
	if (strcmp(name, "rcache_hugepin_hits") == 0)
		*pvar_index = 10;
	else if (strcmp(name, "rcache_hugepin_misses") == 0)
		*pvar_index = 1;
	else if (strcmp(name, "rcache_hugepin_pinned_bytes") == 0)
		*pvar_index = 4096;
	else
		return MPI_T_ERR_INVALID_NAME;
	return MPI_SUCCESS;
}

int MPI_T_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void *obj_handle,
			    MPI_T_pvar_handle *handle, int *count)
{
	(void)session, (void)obj_handle;
	*handle = (MPI_T_pvar_handle)(uintptr_t)pvar_index;
	*count = 1;
	return MPI_SUCCESS;
}

int MPI_T_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
	(void)session, (void)handle;
	return MPI_T_ERR_PVAR_NO_STARTSTOP;
}

int MPI_T_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
	(void)session;
	*(unsigned long long *)buf =
		(uintptr_t)handle * (unsigned long long)alltoall_calls;
	return MPI_SUCCESS;
}
