package sandbox

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"time"
)

// Files are a stage's side files by name. Guests share them, and read them with ReadAt only.
type Files map[string]*io.SectionReader

// startTimeout is the CPU allowed for each step of starting.
func (f Files) startTimeout() time.Duration {
	if len(f) == 0 {
		return DefaultTimeout
	}
	var bytes int64
	for _, content := range f {
		bytes += content.Size()
	}
	return filesTimeout + time.Duration(bytes/slowestRead)*time.Second
}

// node is a file, or the root folder, which has no content.
type node struct {
	name    string
	content *io.SectionReader
}

// The indexes of a session's nodes. The files follow, in the order of their names.
const (
	closedNode = iota
	stdinNode
	rootNode
	firstFileNode
)

func nodesOf(files Files) []node {
	nodes := make([]node, firstFileNode, firstFileNode+len(files))
	nodes[stdinNode].content = io.NewSectionReader(nil, 0, 0)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		nodes = append(nodes, node{name, files[name]})
	}
	return nodes
}

// descriptor is an open node. Snapshots hold it field by field.
type descriptor struct {
	Node   uint32
	Offset int64
}

// rootDescriptor is the one folder that a guest with files starts with.
const rootDescriptor = 3

func (s *session) firstDescriptors() []descriptor {
	descriptors := []descriptor{{Node: stdinNode}, {}, {}}
	if s.hasRoot {
		descriptors = append(descriptors, descriptor{Node: rootNode})
	}
	return descriptors
}

// opened returns nil unless fd is stdin, a file or the folder.
func (g *guest) opened(fd uint32) *descriptor {
	if int64(fd) >= int64(len(g.descriptors)) || g.descriptors[fd].Node == closedNode {
		return nil
	}
	return &g.descriptors[fd]
}

// onFile makes a WASI function whose first parameter is stdin or a file.
func onFile(params string, run func(g *guest, d *descriptor, a arguments) uint64) hostFunction {
	return wasi(params, func(g *guest, a arguments) uint64 {
		switch d := g.opened(a.u32(0)); {
		case d == nil:
			return errnoBadFile
		case d.Node == rootNode:
			return errnoIsFolder
		default:
			return run(g, d, a)
		}
	})
}

// onFolder makes a WASI function whose first parameter is the folder.
func onFolder(params string, run func(g *guest, a arguments) uint64) hostFunction {
	return wasi(params, func(g *guest, a arguments) uint64 {
		if d := g.opened(a.u32(0)); d == nil || d.Node != rootNode {
			return errnoBadFile
		}
		return run(g, a)
	})
}

func readOnly(params string) hostFunction {
	return onFolder(params, func(*guest, arguments) uint64 { return errnoReadOnly })
}

func describeRoot(g *guest, a arguments) uint64 {
	if a.u32(0) != rootDescriptor {
		return errnoBadFile
	}
	le.PutUint64(g.bytes(a.u32(1), 8), uint64(len("/"))<<32)
	return errnoOK
}

func nameRoot(g *guest, a arguments) uint64 {
	copy(g.bytes(a.u32(1), a.u32(2)), "/")
	return errnoOK
}

// find returns the node at a path in the guest's memory, or closedNode.
func (g *guest) find(address, length uint32) uint32 {
	if length > maxPath {
		return closedNode
	}
	name := path.Clean("/" + string(g.bytes(address, length)))[1:]
	if name == "" {
		return rootNode
	}
	at := slices.IndexFunc(g.nodes, func(n node) bool { return n.name == name })
	if at < 0 {
		g.missed = name
		return closedNode
	}
	return uint32(at)
}

func openPath(g *guest, a arguments) uint64 {
	const create, folder, truncate, rightToWrite = 1, 2, 8, 1 << 6
	found, how := g.find(a.u32(2), a.u32(3)), a.u32(4)
	switch {
	case how&(create|truncate) != 0:
		return errnoReadOnly
	case found == closedNode:
		return errnoNoEntry
	case found != rootNode && how&folder != 0:
		return errnoNotFolder
	case found != rootNode && a[5]&rightToWrite != 0:
		return errnoReadOnly
	}
	fd := uint32(rootDescriptor + 1)
	for g.opened(fd) != nil {
		fd++
	}
	if fd >= maxDescriptors {
		return errnoTooManyFiles
	}
	if int(fd) == len(g.descriptors) {
		g.descriptors = append(g.descriptors, descriptor{})
	}
	g.descriptors[fd] = descriptor{Node: found}
	le.PutUint32(g.bytes(a.u32(8), 4), fd)
	return errnoOK
}

func closeFile(g *guest, a arguments) uint64 {
	if d := g.opened(a.u32(0)); d != nil {
		*d = descriptor{}
	} else if !isOutput(a.u32(0)) {
		return errnoBadFile
	}
	return errnoOK
}

// read fills the vectors that a describes, and returns the number of bytes.
func (g *guest) read(n node, offset int64, a arguments) uint32 {
	total := 0
	for buffer := range g.vectors(a.u32(1), a.u32(2)) {
		count, err := n.content.ReadAt(buffer, offset+int64(total))
		total += count
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			panic(interruption{fmt.Errorf("reading the file %s: %w", n.name, err)})
		}
	}
	return uint32(total)
}

func readOn(g *guest, d *descriptor, a arguments) uint64 {
	count := g.read(g.nodes[d.Node], d.Offset, a)
	d.Offset += int64(count)
	le.PutUint32(g.bytes(a.u32(3), 4), count)
	return errnoOK
}

func readAt(g *guest, d *descriptor, a arguments) uint64 {
	if a[3] > math.MaxInt64 {
		return errnoInvalid
	}
	le.PutUint32(g.bytes(a.u32(4), 4), g.read(g.nodes[d.Node], int64(a[3]), a))
	return errnoOK
}

func seek(g *guest, d *descriptor, a arguments) uint64 {
	starts := [...]int64{0, d.Offset, g.nodes[d.Node].content.Size()}
	if a.u32(2) >= uint32(len(starts)) {
		return errnoInvalid
	}
	offset := starts[a.u32(2)] + int64(a[1])
	if offset < 0 {
		return errnoInvalid
	}
	d.Offset = offset
	le.PutUint64(g.bytes(a.u32(3), 8), uint64(offset))
	return errnoOK
}

func tell(g *guest, d *descriptor, a arguments) uint64 {
	le.PutUint64(g.bytes(a.u32(1), 8), uint64(d.Offset))
	return errnoOK
}

// WASI's types of file.
const (
	typeUnknown  = 0
	typeTerminal = 2
	typeFolder   = 3
	typeFile     = 4
)

// typeOf takes closedNode for stdout and stderr. An operator's streams are terminals, so that C
// flushes each line. A command's are not, so that it writes in blocks and asks no questions.
func (g *guest) typeOf(index uint32) byte {
	switch {
	case index == rootNode:
		return typeFolder
	case index < rootNode && !g.facts.Command:
		return typeTerminal
	case index == closedNode:
		return typeUnknown
	default:
		return typeFile
	}
}

// onAny makes a WASI function whose first parameter is any descriptor.
func onAny(params string, run func(g *guest, index uint32, a arguments)) hostFunction {
	return wasi(params, func(g *guest, a arguments) uint64 {
		switch d := g.opened(a.u32(0)); {
		case d != nil:
			run(g, d.Node, a)
		case isOutput(a.u32(0)):
			run(g, closedNode, a)
		default:
			return errnoBadFile
		}
		return errnoOK
	})
}

// describeDescriptor lets the folder pass on every right: C would otherwise
// leave out the one to write, and open for reading what it was told to open for writing.
func describeDescriptor(g *guest, index uint32, a arguments) {
	const statusSize, read, write, all = 24, 1 << 1, 1 << 6, 1<<30 - 1
	status := g.bytes(a.u32(1), statusSize)
	clear(status)
	status[0] = g.typeOf(index)
	switch status[0] {
	case typeFolder:
		le.PutUint64(status[8:], all)
		le.PutUint64(status[16:], all)
	case typeFile:
		le.PutUint64(status[8:], all&^write)
	default:
		le.PutUint64(status[8:], read|write)
	}
}

func (g *guest) describeNode(index, address uint32) {
	const statusSize = 64
	status := g.bytes(address, statusSize)
	clear(status)
	le.PutUint64(status[8:], uint64(index))
	status[16] = g.typeOf(index)
	le.PutUint64(status[24:], 1) // links
	if content := g.nodes[index].content; content != nil {
		le.PutUint64(status[32:], uint64(content.Size()))
	}
}

func describeFile(g *guest, index uint32, a arguments) { g.describeNode(index, a.u32(1)) }

func describePath(g *guest, a arguments) uint64 {
	found := g.find(a.u32(2), a.u32(3))
	if found == closedNode {
		return errnoNoEntry
	}
	g.describeNode(found, a.u32(4))
	return errnoOK
}

// listFolder gives the entries from a cookie on. WASI wants the last cut short if it does not fit.
func listFolder(g *guest, a arguments) uint64 {
	var entries []byte
	files := g.nodes[firstFileNode:]
	for i := a[3]; i < uint64(len(files)); i++ {
		entries = le.AppendUint64(entries, i+1)
		entries = le.AppendUint64(entries, firstFileNode+i)
		entries = le.AppendUint32(entries, uint32(len(files[i].name)))
		entries = le.AppendUint32(entries, typeFile)
		entries = append(entries, files[i].name...)
	}
	le.PutUint32(g.bytes(a.u32(4), 4), uint32(copy(g.bytes(a.u32(1), a.u32(2)), entries)))
	return errnoOK
}
