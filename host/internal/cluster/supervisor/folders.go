package supervisor

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/cluster/runfolder"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/spool"
	"github.com/weir/weir/host/status"
)

// Folders says where flows keep their files.
type Folders struct {
	// Flows has a folder for each flow, which goes when its application does.
	Flows string
	// Durable says that Flows outlives the process.
	Durable bool
	// Rejected has the files of records set aside. They stay.
	Rejected string
	// Allowed are those that confined applications may use.
	Allowed allow.Folders
}

const flowFolder = "%d-%d-%s" // generation, shard, application

func (f Folders) flowDir(d *deployment.Deployment, shard int) string {
	if d.Start.Folder != "" {
		return runfolder.ShardDir(d.Start.Folder, shard)
	}
	return filepath.Join(f.Flows, fmt.Sprintf(flowFolder, d.Generation, shard, d.Name))
}

// recovers reports whether an application's checkpoints outlive the process.
func (f Folders) recovers(d *deployment.Deployment) bool { return f.Durable || d.Start.Folder != "" }

func (f Folders) checkpointFile(d *deployment.Deployment, shard int) string {
	if !f.recovers(d) {
		return ""
	}
	return filepath.Join(f.flowDir(d, shard), "checkpoint")
}

// clearRunFolder deletes a closed flow's part of a run's folder, unless the next run needs it.
func (s *Supervisor) clearRunFolder(f *Flow, dir string) {
	app := f.Report().App
	if f.Ahead() {
		if app.State == status.Done {
			f.Log.Printf(slog.LevelWarn, "the broker does not have the last position, so that stays in %s for the next run", filepath.Dir(dir))
		}
		return
	}
	unread := app.State == status.Failed && app.Read == 0 && len(app.Sinks) > 0 && !spool.Holds(dir)
	if app.State != status.Done && !unread {
		return
	}
	if err := os.RemoveAll(dir); err != nil {
		s.Log.Error("cannot delete the folder of a run that has ended", slog.String("error", err.Error()))
	}
}

// RejectedFile has the time in its name, so that a run keeps what an earlier one set aside.
func (f Folders) RejectedFile(flow string) string {
	return filepath.Join(f.Rejected, flow+"-"+time.Now().UTC().Format("20060102-150405.000")+".jsonl")
}

// Disk returns what an application, and any check of it, may use of this machine.
func (f Folders) Disk(d *deployment.Deployment) allow.FS { return f.Allowed.For(d.ConfinedTo()) }

// Env returns the environment of a flow's connectors.
func (s *Supervisor) Env(d *deployment.Deployment, shard int) connector.Env {
	env := connector.Env{
		FS:  s.Disk(d),
		App: d.Name, Shard: shard, Shards: len(d.Ingresses), Dir: s.flowDir(d, shard),
		Restart: d.Start.Restart, KeepOld: d.Start.KeepOld, Self: spec.Self(d),
		Inputs: s.Inputs, Outputs: s.Outputs, Abandoned: &s.abandoned,
		Patient: s.Durable && d.Attached == nil, Recovers: s.recovers(d), Reopen: &s.Reopen, Log: s.Log,
	}
	if d.Confined {
		env.Inputs = nil
		env.Outputs = nil
	}
	return env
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
			continue // It may hold a copy of the checkpoint, or a sink's journal.
		}
		if err := os.RemoveAll(filepath.Join(s.Folders.Flows, entry.Name())); err != nil {
			s.Log.Warn("cannot delete a removed application's folder", slog.String("error", err.Error()))
		}
	}
}
