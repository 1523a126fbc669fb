package sandbox

import (
	"encoding/binary"
	"math"
)

// WASI error numbers.
const (
	errnoOK          = 0
	errnoBadFile     = 8
	errnoInvalid     = 28
	errnoUnsupported = 52
)

const (
	stdout = 1
	stderr = 2

	clockWall = 0
	lastClock = 3 // the others are all the monotonic clock

	// maxVectors bounds the buffers of one write and the subscriptions of one poll.
	maxVectors = 1024
	// maxWrite is the most that one write takes. The guest is told, and writes again.
	maxWrite = 1 << 20
)

var le = binary.LittleEndian

func wasi(params string, run func(g *guest, a arguments) (errno uint64)) hostFunction {
	return hostFunction{params, "i", func(g *guest, a arguments) { a[0] = run(g, a) }}
}

func always(errno uint64, params string) hostFunction {
	return wasi(params, func(*guest, arguments) uint64 { return errno })
}

// wasiFunctions is all of WASI preview 1, for a world with no files, sockets
// or environment. wazero's own would really sleep, and would read
// clocks and random sources that a snapshot cannot hold.
var wasiFunctions = map[string]hostFunction{
	"args_get":                wasi("ii", writeArgs),
	"args_sizes_get":          wasi("ii", sizeArgs),
	"environ_get":             always(errnoOK, "ii"),
	"environ_sizes_get":       wasi("ii", noStrings),
	"clock_res_get":           wasi("ii", clockResolution),
	"clock_time_get":          wasi("iIi", clockTime),
	"random_get":              wasi("ii", randomBytes),
	"poll_oneoff":             wasi("iiii", poll),
	"sched_yield":             always(errnoOK, ""),
	"proc_exit":               {"i", "", func(_ *guest, a arguments) { panic(faultf("exited with status %d", a.u32(0))) }},
	"proc_raise":              always(errnoUnsupported, "i"),
	"fd_write":                wasi("iiii", write),
	"fd_read":                 wasi("iiii", readNothing),
	"fd_fdstat_get":           wasi("ii", fileStatus),
	"fd_advise":               always(errnoBadFile, "iIIi"),
	"fd_allocate":             always(errnoBadFile, "iII"),
	"fd_close":                always(errnoBadFile, "i"),
	"fd_datasync":             always(errnoBadFile, "i"),
	"fd_fdstat_set_flags":     always(errnoBadFile, "ii"),
	"fd_fdstat_set_rights":    always(errnoBadFile, "iII"),
	"fd_filestat_get":         always(errnoBadFile, "ii"),
	"fd_filestat_set_size":    always(errnoBadFile, "iI"),
	"fd_filestat_set_times":   always(errnoBadFile, "iIIi"),
	"fd_pread":                always(errnoBadFile, "iiiIi"),
	"fd_prestat_dir_name":     always(errnoBadFile, "iii"),
	"fd_prestat_get":          always(errnoBadFile, "ii"),
	"fd_pwrite":               always(errnoBadFile, "iiiIi"),
	"fd_readdir":              always(errnoBadFile, "iiiIi"),
	"fd_renumber":             always(errnoBadFile, "ii"),
	"fd_seek":                 always(errnoBadFile, "iIii"),
	"fd_sync":                 always(errnoBadFile, "i"),
	"fd_tell":                 always(errnoBadFile, "ii"),
	"path_create_directory":   always(errnoBadFile, "iii"),
	"path_filestat_get":       always(errnoBadFile, "iiiii"),
	"path_filestat_set_times": always(errnoBadFile, "iiiiIIi"),
	"path_link":               always(errnoBadFile, "iiiiiii"),
	"path_open":               always(errnoBadFile, "iiiiiIIii"),
	"path_readlink":           always(errnoBadFile, "iiiiii"),
	"path_remove_directory":   always(errnoBadFile, "iii"),
	"path_rename":             always(errnoBadFile, "iiiiii"),
	"path_symlink":            always(errnoBadFile, "iiiii"),
	"path_unlink_file":        always(errnoBadFile, "iii"),
	"sock_accept":             always(errnoBadFile, "iii"),
	"sock_recv":               always(errnoBadFile, "iiiiii"),
	"sock_send":               always(errnoBadFile, "iiiii"),
	"sock_shutdown":           always(errnoBadFile, "ii"),
}

func noStrings(g *guest, a arguments) uint64 {
	clear(g.bytes(a.u32(0), 4))
	clear(g.bytes(a.u32(1), 4))
	return errnoOK
}

func sizeArgs(g *guest, a arguments) uint64 {
	size := 0
	for _, arg := range g.args {
		size += len(arg) + 1
	}
	le.PutUint32(g.bytes(a.u32(0), 4), uint32(len(g.args)))
	le.PutUint32(g.bytes(a.u32(1), 4), uint32(size))
	return errnoOK
}

func writeArgs(g *guest, a arguments) uint64 {
	pointers, at := g.bytes(a.u32(0), 4*uint32(len(g.args))), a.u32(1)
	for i, arg := range g.args {
		le.PutUint32(pointers[4*i:], at)
		at += uint32(copy(g.bytes(at, uint32(len(arg))+1), arg+"\x00"))
	}
	return errnoOK
}

func clockResolution(g *guest, a arguments) uint64 {
	if a.u32(0) > lastClock {
		return errnoInvalid
	}
	le.PutUint64(g.bytes(a.u32(1), 8), clockTick)
	return errnoOK
}

func clockTime(g *guest, a arguments) uint64 {
	if a.u32(0) > lastClock {
		return errnoInvalid
	}
	le.PutUint64(g.bytes(a.u32(2), 8), uint64(g.world.now(a.u32(0))))
	return errnoOK
}

func randomBytes(g *guest, a arguments) uint64 {
	g.fillRandom(g.bytes(a.u32(0), a.u32(1)))
	return errnoOK
}

func write(g *guest, a arguments) uint64 {
	const vectorSize = 8
	fd, written := a.u32(0), 0
	if fd != stdout && fd != stderr {
		return errnoBadFile
	}
	for v := g.bytes(a.u32(1), min(a.u32(2), maxVectors)*vectorSize); len(v) > 0; v = v[vectorSize:] {
		text := g.bytes(le.Uint32(v), le.Uint32(v[4:]))
		text = text[:min(len(text), maxWrite-written)]
		g.console.write(fd, text)
		written += len(text)
	}
	le.PutUint32(g.bytes(a.u32(3), 4), uint32(written))
	return errnoOK
}

func readNothing(g *guest, a arguments) uint64 {
	if a.u32(0) != 0 {
		return errnoBadFile
	}
	clear(g.bytes(a.u32(3), 4))
	return errnoOK
}

// fileStatus describes the standard streams as terminals, so that C flushes each line.
func fileStatus(g *guest, a arguments) uint64 {
	const statusSize, characterDevice, readAndWrite = 24, 2, 1<<1 | 1<<6
	if a.u32(0) > stderr {
		return errnoBadFile
	}
	status := g.bytes(a.u32(1), statusSize)
	clear(status)
	status[0], status[8] = characterDevice, readAndWrite
	return errnoOK
}

// poll moves the guest's clock to the earliest subscription and reports those
// that are then due. Nothing waits. A stream is always ready.
func poll(g *guest, a arguments) uint64 {
	const subscriptionSize, eventSize = 48, 32
	n := a.u32(2)
	if n == 0 || n > maxVectors {
		return errnoInvalid
	}
	subscriptions, events := g.bytes(a.u32(0), n*subscriptionSize), g.bytes(a.u32(1), n*eventSize)
	earliest := int64(math.MaxInt64)
	for s := subscriptions; len(s) > 0; s = s[subscriptionSize:] {
		earliest = min(earliest, delay(&g.world, s))
	}
	var due uint32
	for s := subscriptions; len(s) > 0; s = s[subscriptionSize:] {
		if delay(&g.world, s) == earliest {
			var event [eventSize]byte
			copy(event[:8], s) // the guest's tag
			event[10] = s[8]   // the type
			copy(events[due*eventSize:], event[:])
			due++
		}
	}
	g.world.pass(earliest)
	le.PutUint32(g.bytes(a.u32(3), 4), due)
	return errnoOK
}

func delay(w *world, subscription []byte) int64 {
	const onClock, absolute = 0, 1
	if subscription[8] != onClock {
		return 0
	}
	timeout := int64(min(le.Uint64(subscription[24:]), math.MaxInt64))
	if subscription[40]&absolute != 0 {
		timeout -= w.peek(le.Uint32(subscription[16:]))
	}
	return max(timeout, 0)
}
