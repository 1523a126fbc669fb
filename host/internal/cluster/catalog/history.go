package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
)

// An application keeps maxRevisions. Past the latest two they must also fit in historyBytes, since a snapshot holds them all.
const (
	maxRevisions = 20
	historyBytes = 256 << 10
)

// Revision is one deployment of an application. The first release did not note who made it, or when.
type Revision struct {
	// Number counts from 1.
	Number     int                    `json:"number"`
	By         string                 `json:"by,omitempty"`
	Time       time.Time              `json:"time,omitzero"`
	Changes    []string               `json:"changes,omitempty"`
	Deployment *deployment.Deployment `json:"deployment"`
}

// Pause pauses or resumes an application.
type Pause struct {
	App    string `json:"app"`
	Paused bool   `json:"paused"`
}

// History returns an application's revisions, of which the last is the one that runs.
func (s *State) History(app string) []Revision {
	if len(s.Revisions[app]) == 0 && s.Apps[app] != nil {
		return []Revision{{Number: 1, Deployment: s.Apps[app]}}
	}
	return s.Revisions[app]
}

// Number returns what History calls the revision of an application that was in force at an index of the catalog, or 0.
func (s *State) Number(app string, index uint64) int {
	for _, r := range slices.Backward(s.History(app)) {
		if r.Deployment.Revision <= index {
			return r.Number
		}
	}
	return 0
}

// deployments returns those that run, and those that could be rolled back to.
func (s *State) deployments() []*deployment.Deployment {
	all := slices.Collect(maps.Values(s.Apps))
	for _, revisions := range s.Revisions {
		for _, r := range revisions {
			all = append(all, r.Deployment)
		}
	}
	return all
}

func (s *State) revise(c Command) error {
	history := s.History(c.Deploy.Name)
	if err := s.deploy(c.Deploy); err != nil || len(c.Changes) == 0 {
		return err
	}
	added := Revision{Number: 1, By: c.By, Time: c.Time, Changes: c.Changes, Deployment: c.Deploy}
	if len(history) > 0 {
		added.Number = history[len(history)-1].Number + 1
	}
	c.Deploy.Number = added.Number
	history = append(slices.Clone(history), added)
	kept, bytes := 0, 0
	for _, r := range slices.Backward(history) {
		stored, _ := json.Marshal(r) // It was read from JSON.
		bytes += len(stored)
		if kept == maxRevisions || kept >= 2 && bytes > historyBytes {
			break
		}
		kept++
	}
	s.Revisions[c.Deploy.Name] = history[len(history)-kept:]
	return nil
}

func (s *State) pause(p Pause) error {
	d := s.Apps[p.App]
	if d == nil {
		return fmt.Errorf("%s was removed", p.App)
	}
	d = new(*d)
	d.Paused = p.Paused
	s.Apps[p.App] = d
	return nil
}
