/* Hands out thread indexes, lowest first, and takes them back when threads exit. */
#include <pthread.h>
#include <stdatomic.h>

#include "common/thread.h"

HP_FAST_TLS unsigned hp_thread_index;

static HP_FAST_TLS bool exiting;
static atomic_bool taken[HP_MAX_THREADS];
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool have_key;

static void release_index(void *slot)
{
	/* A later destructor must not claim an index that nothing would release. */
	exiting = true;
	hp_thread_index = 0;
	atomic_store_explicit((atomic_bool *)slot, false, memory_order_release);
}

static void create_key(void)
{
	have_key = pthread_key_create(&exit_key, release_index) == 0;
}

unsigned hp_thread_claim_index(void)
{
	if (hp_thread_index || exiting)
		return hp_thread_index;
	pthread_once(&key_once, create_key);
	for (unsigned index = 1; have_key && index < HP_MAX_THREADS; index++) {
		if (atomic_load_explicit(&taken[index], memory_order_relaxed) ||
		    atomic_exchange_explicit(&taken[index], true, memory_order_acquire))
			continue;
		if (pthread_setspecific(exit_key, &taken[index]) == 0)
			hp_thread_index = index;
		else
			taken[index] = false;
		break;
	}
	return hp_thread_index;
}
