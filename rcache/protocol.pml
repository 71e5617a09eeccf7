/*
 * The cache's two lock-free protocols, for the spin model checker. cache.h and watch/log.c
 * state them in words. Define HOLDS or WATCH to choose one. Each FLAW_* takes out one
 * precaution, and tests/threads/test-protocol.sh sees that each is then missed.
 * DEEP adds a get or an unmap, and takes ten times as long.
 */

#ifdef DEEP
#define MORE 1
#else
#define MORE 0
#endif

bool locked;

inline unlock()
{
	locked = false
}

#ifdef HOLDS
/*
 * Hits and puts against eviction, parking, invalidation and the reuse of a record.
 *
 * A thread's stores to its count wait in a buffer, so that its next load overtakes them.
 * That is the one reordering which the code's acquires and releases allow and which
 * matters here. Stores under the lock take effect at once: a barrier follows each one
 * that a later load relies on.
 */
#define USERS 2
#define REMOVALS 2

#define CLOSED 1
#define REPORT 2
#define USE 4

mtype = { FREE, PINNING, QUEUED, PARKED, RETIRED, UNPINNING };

/* One record. Its first use is for the range that the users want, and later ones not. */
byte state;
mtype status = QUEUED;
bool has_wanted_range = true;

short counts[USERS]; /* as other threads see them */
chan buffers[USERS] = [2] of { short };

/* Only for the assertions, and to pass a hold from one thread to another. */
byte holders, passed;
bool pinned = true, invalidated;

#define SET_GATES(gates) state = state & ~(CLOSED | REPORT) | (gates)

inline drain(user)
{
	do
	:: nempty(buffers[user]) -> buffers[user] ? counts[user]
	:: empty(buffers[user]) -> break
	od
}

inline add_hold(change)
{
	atomic { buffers[me] ! count + change; count = count + change }
}

inline barrier()
{
#ifdef FLAW_NO_MEMBARRIER
	skip
#else
	atomic { drain(0) }
	atomic { drain(1) }
#endif
}

/* hp_is_held(): one load at a time. */
inline sum_holds()
{
	sum = counts[0];
	sum = sum + counts[1]
}

/* Entered with the lock, which it drops for the backend's call. */
inline unpin()
{
	status = UNPINNING;
	unlock();
	atomic { assert(holders == 0 && pinned); pinned = false }
	atomic { !locked -> locked = true; status = FREE }
}

inline put_locked()
{
	atomic { !locked && empty(buffers[me]) -> locked = true }
	if
	:: status == RETIRED ->
		sum_holds();
		if
		:: sum == 0 -> unpin()
		:: else -> sum = 0
		fi
	:: status == PARKED -> status = QUEUED; SET_GATES(0)
	:: else
	fi;
	unlock()
}

inline put()
{
#ifdef FLAW_PUT_LOOKS_FIRST
	seen = state;
	add_hold(-1);
#else
	add_hold(-1);
	seen = state;
#endif
	if
	:: seen & REPORT -> seen = 0; put_locked()
	:: else -> seen = 0
	fi
}

inline hit()
{
	atomic { too_late = invalidated; seen = state }
	if
	:: !(seen & CLOSED) && has_wanted_range ->
		add_hold(1);
		atomic {
#ifdef FLAW_NO_SECOND_LOOK
			holding = true;
#else
			holding = state == seen;
#endif
			assert(!holding || pinned && has_wanted_range && !too_late);
			holders = holders + holding
		}
		if
		:: atomic { holding && empty(buffers[me]) -> passed++ }
		:: holders = holders - holding; put()
		fi
	:: else
	fi;
	d_step { seen = 0; holding = false; too_late = false }
}

proctype user(byte me; byte gets)
{
	short count, sum;
	byte seen;
	bool holding, too_late;

end:	do
	:: atomic { gets -> gets-- } hit()
	:: atomic { passed -> passed--; holders-- } put()
	od
}

proctype store_buffer(byte me)
{
end:	do
	:: buffers[me] ? counts[me]
	od
}

inline evict()
{
	SET_GATES(CLOSED | REPORT);
	barrier();
	sum_holds();
	if
	:: sum == 0 -> unpin()
	:: else ->
		status = PARKED;
#ifdef FLAW_PARKS_SILENTLY
		SET_GATES(0)
#else
		SET_GATES(REPORT)
#endif
	fi
}

inline invalidate()
{
	SET_GATES(CLOSED | REPORT);
	invalidated = true;
	barrier();
	sum_holds();
	if
	:: sum == 0 -> unpin()
	:: else -> status = RETIRED
	fi
}

inline reuse_record()
{
#ifndef FLAW_NO_USE_COUNT
	state = state + USE;
#endif
	has_wanted_range = false;
	status = PINNING;
	unlock();
	pinned = true;
	atomic { !locked -> locked = true }
	status = QUEUED;
	SET_GATES(0)
}

proctype remover()
{
	short sum;
	byte removals;

end:	do
	:: atomic { !locked && removals < REMOVALS && status == QUEUED ->
			locked = true; removals++ }
		evict();
		atomic { sum = 0; unlock() }
	:: atomic { !locked && removals < REMOVALS && (status == QUEUED || status == PARKED) ->
			locked = true; removals++ }
		invalidate();
		atomic { sum = 0; unlock() }
	:: atomic { !locked && status == FREE -> locked = true }
		reuse_record();
		unlock()
	od
}

init {
	atomic {
		run user(0, 2);
		run user(1, 1 + MORE);
		run store_buffer(0);
		run store_buffer(1);
		run remover()
	}
	/* When all is over, no region is left waiting for a put that has already been. */
	timeout -> assert(holders == 0 && status != RETIRED && status != PARKED)
}
#endif

#ifdef WATCH
/*
 * Gets against unmaps: no get returns pages that were gone when it began. The atomics in
 * this protocol are sequentially consistent, or pair a release with an acquire, so there
 * are no buffers. With ALONE the one thread that gets also unmaps, and skips the fence.
 */
#define GETS 2
#define NONE 255

/* The kernel. The buffer's pages are numbered by how often they were replaced. */
byte pages, changing;
bool watched = true;
byte unread; /* a bit for each thread that is blocked in its unmap */

#define BUFFER 1
#define ELSEWHERE 2

/* The log. Of its entries, only those about the buffer count. */
byte batch, activity, tickets;

/* The cache. */
byte cached = 0, settled, cursor;
bool spoiled[2];

/* What a wrapped munmap() may do first: watch/unwatch.c. */
inline unwatch()
{
#ifdef FLAW_REPORTS_BEFORE_UNWATCHING
	tickets++;
	activity++;
	watched = false
#else
	watched = false;
	tickets++;
	activity++
#endif
}

/* The address can be reused at once, and the event follows. */
inline unmap(which)
{
	if
	:: which == BUFFER -> unwatch()
	:: skip
	fi;
	atomic {
		announced = which == ELSEWHERE || watched;
		changing = changing + announced;
		if
		:: which == BUFFER -> pages++; watched = false
		:: else
		fi
	}
	if
	:: announced ->
		unread = unread | which;
		!(unread & which);
		changing--
	:: else
	fi
}

proctype unmapper(byte which; byte times)
{
	bool announced;

	do
	:: times -> times--; unmap(which)
	:: else -> break
	od
}

proctype monitor()
{
	byte events;

end:	do
	:: unread ->
#if defined(FLAW_ACTIVITY_BEFORE_BATCH)
		activity++;
		batch++;
#elif defined(FLAW_ACTIVITY_AFTER_READ)
		batch++;
#else
		batch++;
		activity++;
#endif
		atomic { events = unread; unread = 0 }
#ifdef FLAW_ACTIVITY_AFTER_READ
		activity++;
#endif
		atomic { tickets = tickets + (events & BUFFER); events = 0 }
		batch++
	od
}

inline lock()
{
	atomic { !locked -> locked = true }
}

inline read_log()
{
#ifndef FLAW_NO_WAIT_FOR_BATCH
	other = batch;
	other % 2 == 0 || batch != other;
#endif
	other = tickets;
	if
	:: other != cursor ->
		d_step { cursor = other; cached = NONE; spoiled[0] = true; spoiled[1] = true }
	:: else
	fi
}

/* hp_catch_up() */
inline catch_up()
{
	now = activity;
	if
	:: now != settled ->
#ifdef FLAW_SETTLES_EARLY
		settled = now;
		read_log()
#else
		read_log();
		settled = now
#endif
	:: else
	fi;
	d_step { now = 0; other = 0 }
}

inline miss()
{
	lock();
	catch_up();
	atomic { spoiled[me] = false; unlock() }
#ifdef FLAW_PINS_BEFORE_WATCHING
	got = pages;
	watched = true;
#else
	watched = true;
	got = pages;
#endif
	lock();
	catch_up();
	if
#ifndef FLAW_KEEPS_SPOILED_PIN
	:: spoiled[me]
#endif
	:: cached != NONE
	:: else -> cached = got
	fi;
	unlock()
}

inline get()
{
	oldest = pages;
#if !defined(ALONE) && !defined(FLAW_NO_FENCE)
	changing == 0;
#endif
	now = activity;
	if
	:: now != settled -> lock(); catch_up(); unlock()
	:: else -> now = 0
	fi;
	/* A hit may look earlier too, but is good only if this look agrees: see HOLDS. */
	got = cached;
	if
	:: got == NONE -> miss()
	:: else
	fi;
	d_step { assert(got >= oldest); got = 0; oldest = 0 }
}

proctype getter(byte me; byte times)
{
	byte oldest, got, now, other;
	bool announced;

	do
	:: times ->
		times--;
#ifdef ALONE
		if
		:: unmap(BUFFER)
		:: unmap(ELSEWHERE)
		:: skip
		fi;
#endif
		get()
	:: else -> break
	od
}

/* It has the cache catch up at any moment. */
proctype reaper()
{
	byte now, other;

end:	do
	:: atomic { !locked && activity != settled -> locked = true } catch_up(); unlock()
	od
}

init {
	atomic {
		if
		:: cached = NONE; watched = false
		:: skip
		fi;
		run monitor();
#ifdef ALONE
		run reaper();
		run getter(0, 2 * GETS)
#else
		run getter(0, GETS);
		run getter(1, 1);
		run unmapper(BUFFER, 1 + MORE);
		run unmapper(ELSEWHERE, 1)
#endif
	}
}
#endif
