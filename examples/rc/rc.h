/*
 * The verbs plumbing that the examples and the tests share: a reliable connection with
 * one transfer in flight. Calls return 0 or -errno.
 */
#pragma once

#include <stdint.h>

#include <infiniband/verbs.h>

/* What a peer needs in order to connect. */
struct rc_address {
	union ibv_gid gid;
	uint32_t qp_number;
	uint16_t lid;
};

/* The first active port of any device, and a protection domain on it. */
struct rc_device {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_port_attr attributes;
	union ibv_gid gid;
	uint8_t port, gid_index;
};

struct rc_endpoint {
	const struct rc_device *device;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
};

/* Bytes inside a memory region. */
struct rc_buffer {
	void *address;
	uint32_t length;
	const struct ibv_mr *mr;
};

/* -ENODEV if no port is active. */
int rc_device_open(struct rc_device *device);
void rc_device_close(struct rc_device *device);

int rc_open(const struct rc_device *device, struct rc_endpoint *endpoint);
void rc_close(struct rc_endpoint *endpoint);
struct rc_address rc_address(const struct rc_endpoint *endpoint);

/* Also revives an endpoint after a failed transfer. */
int rc_connect(struct rc_endpoint *endpoint, const struct rc_address *peer);

int rc_post_receive(struct rc_endpoint *endpoint, struct rc_buffer buffer);

/* A send ignores @remote_address and @rkey. */
int rc_post(struct rc_endpoint *endpoint, enum ibv_wr_opcode opcode,
	    struct rc_buffer buffer, uint64_t remote_address, uint32_t rkey);

/* Waits for one completion: -EACCES if a key was refused, -EIO, or -ETIMEDOUT. */
int rc_wait(struct rc_endpoint *endpoint);
