package sandbox

import (
	"encoding/binary"
	"iter"
	"math"
)

// WASI error numbers.
const (
	errnoOK           = 0
	errnoBadFile      = 8
	errnoInvalid      = 28
	errnoIsFolder     = 31
	errnoTooManyFiles = 33
	errnoNoEntry      = 44
	errnoUnsupported  = 52
	errnoNotFolder    = 54
	errnoReadOnly     = 69
)

const (
	stdout = 1
	stderr = 2

	clockWall = 0
	lastClock = 3 // the others are all the monotonic clock

	// maxVectors bounds the buffers of one read or write, and the subscriptions of one poll.
	maxVectors = 1024
	// maxWrite is the most that one write to the log takes. The guest is told, and writes again.
	maxWrite = 1 << 20
)

var le = binary.LittleEndian

func wasi(params string, run func(g *guest, a arguments) (errno uint64)) hostFunction {
	return hostFunction{params, "i", func(g *guest, a arguments) { a[0] = run(g, a) }}
}

func always(errno uint64, params string) hostFunction {
	return wasi(params, func(*guest, arguments) uint64 { return errno })
}

// wasiFunctions is all of WASI preview 1, for a world with no sockets or
// environment, and no files but the stage's. wazero's own would really sleep,
// and would read clocks and random sources that a snapshot cannot hold.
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
	"proc_exit":               {"i", "", exit},
	"proc_raise":              always(errnoUnsupported, "i"),
	"fd_write":                wasi("iiii", write),
	"fd_read":                 onFile("iiii", readOn),
	"fd_fdstat_get":           onAny("ii", describeDescriptor),
	"fd_advise":               onAny("iIIi", doNothing),
	"fd_allocate":             always(errnoBadFile, "iII"),
	"fd_close":                wasi("i", closeFile),
	"fd_datasync":             onAny("i", doNothing),
	"fd_fdstat_set_flags":     always(errnoBadFile, "ii"),
	"fd_fdstat_set_rights":    always(errnoBadFile, "iII"),
	"fd_filestat_get":         onAny("ii", describeFile),
	"fd_filestat_set_size":    always(errnoBadFile, "iI"),
	"fd_filestat_set_times":   always(errnoBadFile, "iIIi"),
	"fd_pread":                onFile("iiiIi", readAt),
	"fd_prestat_dir_name":     onFolder("iii", nameRoot),
	"fd_prestat_get":          onFolder("ii", describeRoot),
	"fd_pwrite":               always(errnoBadFile, "iiiIi"),
	"fd_readdir":              onFolder("iiiIi", listFolder),
	"fd_renumber":             always(errnoBadFile, "ii"),
	"fd_seek":                 onFile("iIii", seek),
	"fd_sync":                 onAny("i", doNothing),
	"fd_tell":                 onFile("ii", tell),
	"path_create_directory":   readOnly("iii"),
	"path_filestat_get":       onFolder("iiiii", describePath),
	"path_filestat_set_times": readOnly("iiiiIIi"),
	"path_link":               readOnly("iiiiiii"),
	"path_open":               onFolder("iiiiiIIii", openPath),
	"path_readlink":           onFolder("iiiiii", func(*guest, arguments) uint64 { return errnoInvalid }),
	"path_remove_directory":   readOnly("iii"),
	"path_rename":             readOnly("iiiiii"),
	"path_symlink":            always(errnoBadFile, "iiiii"),
	"path_unlink_file":        readOnly("iii"),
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

func doNothing(*guest, uint32, arguments) {}

// vectors yields the buffers of a read or a write.
func (g *guest) vectors(address, count uint32) iter.Seq[[]byte] {
	const vectorSize = 8
	return func(yield func([]byte) bool) {
		for v := g.bytes(address, min(count, maxVectors)*vectorSize); len(v) > 0; v = v[vectorSize:] {
			if !yield(g.bytes(le.Uint32(v), le.Uint32(v[4:]))) {
				return
			}
		}
	}
}

func isOutput(fd uint32) bool { return fd == stdout || fd == stderr }

func write(g *guest, a arguments) uint64 {
	fd, written := a.u32(0), 0
	if !isOutput(fd) {
		return errnoBadFile
	}
	for text := range g.vectors(a.u32(1), a.u32(2)) {
		if g.facts.Command && fd == stdout {
			g.streams.writeOutput(text)
		} else {
			text = text[:min(len(text), maxWrite-written)]
			g.console.write(fd, text)
		}
		if g.facts.Command && fd == stderr {
			g.streams.writeError(text)
		}
		written += len(text)
	}
	le.PutUint32(g.bytes(a.u32(3), 4), uint32(written))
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
