package host

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cachedir"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/cluster/supervisor"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
)

// Shedding is the way of deciding whose records are shed.
type Shedding string

const (
	// Solver finds the best shares on the leader.
	Solver Shedding = "solver"
	// FIT finds nearly the best with no leader.
	FIT Shedding = "fit"
)

// minCPU is the least that a host may lend, in cores.
const minCPU = 0.001

// Config describes one host.
type Config struct {
	// Name is unique in the cluster.
	Name  string
	Token overlay.Token
	// Listen is a UDP address. Default: a free port on loopback. Conn, if set, is used instead.
	Listen string
	Conn   net.PacketConn
	// Advertise is where other hosts reach this one. Default: the address it listens on.
	Advertise string
	// Join lists addresses of the cluster's hosts. Without it or stored state, the host founds a cluster.
	Join []string
	// DataDir holds the catalog, modules and checkpoints. Without it nothing outlives the host, but for
	// the checkpoint of an application that reads a broker or HTTP: see DeployOptions.StateDir.
	DataDir string
	// RejectedDir holds the records set aside. Default: "rejected" in DataDir, or else "weir-rejected".
	RejectedDir string
	// Allow lists the folders in which the applications of deploy users may use files and secrets. In a
	// folder's path {user} stands for the application's owner. Default: none.
	Allow []string
	// Private lists files that no allowed folder may hold, such as the token's. The host's own folders count too.
	Private []string

	// CPU is the cores lent. Default: all.
	CPU float64
	// Net is the bytes a second lent each way. Default: no limit.
	Net float64
	// Services lists those that the host offers. Default: all.
	Services []string

	// Shedding should be the same on all hosts. Default: Solver.
	Shedding Shedding
	// Policy makes the policy that plans while this host leads. Default: BARRE.
	Policy func() planner.Policy
	// MaxBatch bounds the records in a batch. Default: only size and measured work do.
	MaxBatch int
	// Linger is the time between a live source's batches, unless they fill sooner. Default: 1 to 25 ms, as hops and queues call for.
	Linger time.Duration

	// Inputs and Outputs are the streams that sources and sinks on this host can name.
	// The name "-" is what `file: "-"` means. Default: none.
	Inputs  map[string]io.Reader
	Outputs map[string]io.Writer
	// Log defaults to discarding everything. An application's lines have the attribute "app".
	Log *slog.Logger

	// timers are shorter in tests.
	timers flow.Timers
}

func (c Config) withDefaults() (Config, error) {
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:0")
	c.CPU = cmp.Or(c.CPU, float64(runtime.NumCPU()))
	c.Shedding = cmp.Or(c.Shedding, Solver)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if c.Policy == nil {
		// Under FIT too the solver chooses an overload's routes: those with the most headroom would leave hosts idle.
		c.Policy = func() planner.Policy { return planner.NewBARRE(planner.BARREOptions{Solver: true}) }
	}
	switch {
	case !(c.CPU >= minCPU) || math.IsInf(c.CPU, 0):
		return c, fmt.Errorf("a host lends at least %v cores, not %v", minCPU, c.CPU)
	case !(c.Net >= 0) || math.IsInf(c.Net, 0):
		return c, fmt.Errorf("a host cannot lend %v bytes a second", c.Net)
	case c.Shedding != Solver && c.Shedding != FIT:
		return c, fmt.Errorf("shedding is %s or %s, not %q", Solver, FIT, c.Shedding)
	case c.MaxBatch < 0 || c.Linger < 0:
		return c, errors.New("MaxBatch or Linger is negative")
	}
	return c, spec.CheckName("the host's name", c.Name)
}

func (c Config) offer() catalog.Offer {
	return catalog.Offer{CPU: c.CPU, Net: c.Net, Services: c.Services, Machine: machineID(), Cores: runtime.NumCPU()}
}

// machineID is the same for hosts that share cores, so that the planner does not count those twice.
func machineID() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		name, _ := os.Hostname()
		interfaces, _ := net.Interfaces()
		id = []byte(name)
		for _, i := range interfaces {
			id = append(id, i.HardwareAddr...)
		}
	}
	sum := sha256.Sum256(id)
	return fmt.Sprintf("machine-%x", sum[:4])
}

const defaultRejectedDir = "weir-rejected"

func temporaryFlows() string { return filepath.Join(os.TempDir(), "weir-"+rand.Text()) }

func (c Config) folders() (f supervisor.Folders, err error) {
	if c.DataDir == "" {
		f.Flows = temporaryFlows()
		f.Rejected, err = filepath.Abs(cmp.Or(c.RejectedDir, defaultRejectedDir))
		return f, err
	}
	f.Flows = filepath.Join(c.DataDir, "flows")
	f.Durable = true
	f.Rejected, err = filepath.Abs(cmp.Or(c.RejectedDir, filepath.Join(c.DataDir, "rejected")))
	return f, err
}

func (c Config) allowed(own supervisor.Folders) (allow.Folders, error) {
	if len(c.Allow) == 0 {
		return allow.Folders{}, nil
	}
	cache, err := cachedir.Path("") // It holds machine code that the host runs.
	if err != nil {
		return allow.Folders{}, err
	}
	return allow.NewFolders(c.Allow, append([]string{c.DataDir, own.Flows, own.Rejected, cache}, c.Private...))
}
