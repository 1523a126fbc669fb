package supervisor

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir/host/internal/catalog"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/deployment"
)

// Folders says where flows keep their files.
type Folders struct {
	// Flows has a folder for each flow, which goes when its application does.
	Flows string
	// Durable says that Flows outlives the process.
	Durable bool
	// Rejected has the files of records set aside. They stay.
	Rejected string
}

const flowFolder = "%d-%d-%s" // generation, shard, application

func (f Folders) flowDir(generation uint64, shard int, app string) string {
	return filepath.Join(f.Flows, fmt.Sprintf(flowFolder, generation, shard, app))
}

func (f Folders) checkpointFile(c catalog.Seat) string {
	if !f.Durable {
		return ""
	}
	return filepath.Join(f.flowDir(c.Generation, c.Shard, c.App), "checkpoint")
}

// rejectedFile has the time in its name, so that a run keeps what an earlier one set aside.
func (f Folders) rejectedFile(flow string) string {
	return filepath.Join(f.Rejected, flow+"-"+time.Now().UTC().Format("20060102-150405.000")+".jsonl")
}

// Env returns the environment of a flow's connectors.
func (s *Supervisor) Env(d *deployment.Deployment, shard int) connector.Env {
	return connector.Env{
		App: d.Name, Shard: shard, Shards: len(d.Ingresses), Dir: s.flowDir(d.Generation, shard, d.Name),
		Inputs: s.Inputs, Outputs: s.Outputs, Patient: s.Durable, Recovers: s.Durable, Reopen: &s.Reopen, Log: s.Log,
	}
}

// Tidy deletes the folders of applications that were removed.
func (s *Supervisor) Tidy() {
	s.changing.Lock()
	defer s.changing.Unlock()
	entries, _ := os.ReadDir(s.Folders.Flows) // It is missing until a flow stores something.
	state := s.Catalog.State()
	for _, entry := range entries {
		seat := catalog.Seat{Host: s.Node.Name()}
		if _, err := fmt.Sscanf(entry.Name(), flowFolder, &seat.Generation, &seat.Shard, &seat.App); err != nil || !state.Outdated(seat) {
			continue
		}
		if d := state.Apps[seat.App]; d != nil && d.Generation == seat.Generation && len(d.Ingresses) == 1 {
			continue // A sink of the application keeps its journal here.
		}
		if err := os.RemoveAll(filepath.Join(s.Folders.Flows, entry.Name())); err != nil {
			s.Log.Warn("cannot delete a removed application's folder", slog.String("error", err.Error()))
		}
	}
}
