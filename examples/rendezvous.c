/*
 * A zero-copy transport between two processes. The sender offers its buffer's address and
 * key; the receiver fetches the bytes by RDMA read, and answers. Control messages live in
 * the pool. Payloads are the application's own malloc memory, registered by the cache.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "example.h"
#include "pattern.h"
#include "rc/rc.h"

enum { BUFFERS = 4, MESSAGES_PER_BUFFER = 4, LENGTH = 512 * 1024 };

struct offer {
	uint64_t address;
	uint32_t rkey, length;
};

struct transport {
	struct rc_device device;
	struct rc_endpoint endpoint;
	struct hugepin_rcache *cache;
	struct hugepin_mpool *pool;
	struct hugepin_region *control_region;
	struct rc_buffer offer, answer;
};

static void exchange(int channel, const void *mine, void *theirs, size_t size)
{
	if (write(channel, mine, size) != (ssize_t)size ||
	    read(channel, theirs, size) != (ssize_t)size)
		error(EXIT_FAILURE, 0, "the peer is gone");
}

/* The queue pairs meet over @channel, an ordinary socket. */
static void transport_open(struct transport *self, int channel)
{
	struct hugepin_backend backend;
	struct rc_address mine, peer;
	const struct ibv_mr *mr;
	char ready = 1;
	void *control;

	must(rc_device_open(&self->device), "RDMA device");
	must(rc_open(&self->device, &self->endpoint), "queue pair");
	mine = rc_address(&self->endpoint);
	exchange(channel, &mine, &peer, sizeof(peer));
	must(rc_connect(&self->endpoint, &peer), "connect");
	/* Until the peer has connected too, it drops what we send. */
	exchange(channel, &ready, &ready, 1);

	must_hugepin(hugepin_backend_verbs(self->device.pd, &backend));
	self->cache = must_create_cache(&backend);
	self->pool = must_create_pool(self->cache, HUGEPIN_ACCESS_LOCAL_WRITE);
	must_hugepin(hugepin_mpool_alloc_region(self->pool, sizeof(struct offer) + 1, 0,
						&control, &self->control_region));
	mr = hugepin_region_handle(self->control_region);
	self->offer = (struct rc_buffer){ control, sizeof(struct offer), mr };
	self->answer = (struct rc_buffer){ (struct offer *)control + 1, 1, mr };
}

static void transport_close(struct transport *self)
{
	rc_close(&self->endpoint);
	hugepin_rcache_put(self->cache, self->control_region);
	must_hugepin(hugepin_mpool_destroy(self->pool));
	must_hugepin(hugepin_rcache_destroy(self->cache));
	rc_device_close(&self->device);
}

static void transport_send(struct transport *self, void *data, uint32_t length)
{
	struct offer *offer = self->offer.address;
	struct hugepin_region *region;
	const struct ibv_mr *mr;

	must_hugepin(hugepin_rcache_get(self->cache, data, length,
					HUGEPIN_ACCESS_REMOTE_READ, &region));
	mr = hugepin_region_handle(region);
	*offer = (struct offer){ (uintptr_t)data, mr->rkey, length };

	must(rc_post_receive(&self->endpoint, self->answer), "expect the answer");
	must(rc_post(&self->endpoint, IBV_WR_SEND, self->offer, 0, 0), "offer");
	must(rc_wait(&self->endpoint), "offer");
	must(rc_wait(&self->endpoint), "answer");

	/* Only now is the peer done with the key. */
	hugepin_rcache_put(self->cache, region);
}

static uint32_t transport_receive(struct transport *self, void *data, uint32_t capacity)
{
	const struct offer *offer = self->offer.address;
	struct hugepin_region *region;
	struct rc_buffer payload;

	must(rc_post_receive(&self->endpoint, self->offer), "expect an offer");
	must(rc_wait(&self->endpoint), "offer");
	if (offer->length > capacity)
		error(EXIT_FAILURE, EMSGSIZE, "offer");

	must_hugepin(hugepin_rcache_get(self->cache, data, offer->length,
					HUGEPIN_ACCESS_LOCAL_WRITE, &region));
	payload =
		(struct rc_buffer){ data, offer->length, hugepin_region_handle(region) };
	must(rc_post(&self->endpoint, IBV_WR_RDMA_READ, payload, offer->address,
		     offer->rkey),
	     "fetch");
	must(rc_wait(&self->endpoint), "fetch");
	hugepin_rcache_put(self->cache, region);

	must(rc_post(&self->endpoint, IBV_WR_SEND, self->answer, 0, 0), "answer");
	must(rc_wait(&self->endpoint), "answer");
	return payload.length;
}

/* The application frees its buffers when it likes, and tells the transport nothing. */
static void run_application(struct transport *transport, bool sends)
{
	size_t message = 0;

	for (int buffer = 0; buffer < BUFFERS; buffer++) {
		void *data = must_malloc(LENGTH);

		for (int i = 0; i < MESSAGES_PER_BUFFER; i++, message++) {
			if (sends) {
				pattern_fill(data, LENGTH, message);
				transport_send(transport, data, LENGTH);
			} else if (transport_receive(transport, data, LENGTH) != LENGTH ||
				   !pattern_matches(data, LENGTH, message)) {
				error(EXIT_FAILURE, 0, "message %zu is wrong", message);
			}
		}
		free(data);
	}
}

int main(void)
{
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };
	struct transport transport;
	int channels[2], status = 0;
	bool sends;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channels))
		error(EXIT_FAILURE, errno, "socketpair");
	child = fork();
	if (child < 0)
		error(EXIT_FAILURE, errno, "fork");
	sends = child == 0;
	close(channels[!sends]);

	transport_open(&transport, channels[sends]);
	run_application(&transport, sends);
	must_hugepin(hugepin_rcache_get_stats(transport.cache, &stats));
	printf("%s %d messages with %" PRIu64 " pins\n", sends ? "sent" : "verified",
	       BUFFERS * MESSAGES_PER_BUFFER, stats.pins);
	transport_close(&transport);

	if (!sends)
		waitpid(child, &status, 0);
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
