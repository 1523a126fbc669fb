package flow

import (
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/planner"
)

// Event is something that happened to a flow.
type Event interface{ event() }

// The start and the end.
type (
	// Restored has the checkpoint that the flow starts from, which is empty at its first start.
	Restored struct{ Checkpoint saved.Checkpoint }
	// Opened says that the catalog has confirmed the start, and that the sources are open at the checkpoint's marks.
	// It also answers a [Reopen].
	Opened struct {
		Deployment *deployment.Deployment
		// Term is above that of every earlier start. It is 0 after a Reopen.
		Term   uint64
		Inputs []Input
	}
	// Stop ends the input. What was read is processed, and open windows are flushed.
	Stop struct{}
	// Suspend stops reading and exits at a checkpoint, from which a later ingress goes on.
	Suspend struct{}
	// Closed ends the flow at once.
	Closed struct{}
	// Failed is a fault outside the core that the flow cannot outlive.
	Failed struct{ Err error }
)

// Input describes an open source.
type Input struct {
	Name string
	// Live says that records arrive whether or not they are read, and Paced that they do so by a schedule.
	Live, Paced bool
	// Endless is a file that is followed, or repeated for ever.
	Endless bool
	// Buffer is the time whose records a paced source can hold, or 0 for no limit.
	Buffer time.Duration
}

// What comes unasked.
type (
	// Tick says that the flow's deadline has come.
	Tick struct{}
	// Received is an acknowledgement or a notice.
	Received struct {
		From    string
		Message message.Message
	}
	// Planned swaps the routes.
	Planned struct{ Plan planner.AppPlan }
	// Revised asks for a change to a later revision, between two batches.
	Revised struct{ Deployment *deployment.Deployment }
)

// The answers to effects.
type (
	// Arrived answers a [Read] with a chunk, which took CPU to read. The flow takes over the hold of Memory.
	Arrived struct {
		Input  int
		Chunk  *connector.Chunk
		Memory *buffer.Buffer
		CPU    time.Duration
		// Classes has that of each record, if the read asked for it.
		Classes []sampling.Class
	}
	// Exhausted answers a [Read] of a source that has ended, or has failed with Err.
	Exhausted struct {
		Input int
		Err   error
	}
	// Surveyed answers a [Survey]. It may also come unasked.
	Surveyed struct {
		// Hosts are in the order of their names.
		Hosts []Host
		// Load is the cores in use on this host.
		Load float64
		Hop  profiler.HopCost
	}
	// Prepared answers a [Prepare].
	Prepared struct {
		Host               string
		Epoch, Incarnation uint64
		// Marks says where each sink starts.
		Marks map[int][]byte
		// Refusal says why the host cannot run its part, if trying again would not help. Err is a fault that may pass.
		Refusal string
		Err     error
	}
	// RejectsWritten answers a [SetAside] or a [TakeBack] with the file's state after it.
	RejectsWritten struct {
		Epoch uint64
		Mark  saved.Rejects
		Err   error
	}
	// Gathered answers a [Gather] with each snapshot's chunks, and the CPU that it took to make them.
	Gathered struct {
		Snapshots [][]saved.Chunk
		Cost      time.Duration
		Err       error
	}
	// Stored answers a [Store]. After an error the disk may hold that checkpoint or the one before.
	Stored struct {
		// Files are those that it carries.
		Files []saved.File
		Err   error
	}
	// Committed answers a [Commit], whether or not the sources took it.
	Committed struct{}
)

// Host is a member of the cluster.
type Host struct {
	Name, Machine string
	Alive         bool
	// Services is what it offers. Empty means everything.
	Services []string
	// CPU is the cores that it lends, and Ingresses the flows that enter there.
	CPU       float64
	Ingresses int
	// Net is the bytes a second that it lends each way, or 0 for no limit.
	Net float64
	// Pong is its last answer to a ping, and Silence how long pings have gone unanswered since.
	message.Pong
	Silence time.Duration
}

func (Restored) event()       {}
func (Opened) event()         {}
func (Stop) event()           {}
func (Suspend) event()        {}
func (Closed) event()         {}
func (Failed) event()         {}
func (Tick) event()           {}
func (Received) event()       {}
func (Planned) event()        {}
func (Revised) event()        {}
func (Arrived) event()        {}
func (Exhausted) event()      {}
func (Surveyed) event()       {}
func (Prepared) event()       {}
func (RejectsWritten) event() {}
func (Gathered) event()       {}
func (Stored) event()         {}
func (Committed) event()      {}
