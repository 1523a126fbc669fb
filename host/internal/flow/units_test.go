package flow

import (
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/planner"
)

const ms = time.Millisecond

var zero = time.Unix(1_700_000_000, 0)

func at(after time.Duration) time.Time { return zero.Add(after) }

// chain is so many stateless stages, and a sink.
func chain(stages int) *deployment.Deployment {
	d := &deployment.Deployment{Name: "app", Ingresses: []string{"a"}}
	for i := range stages {
		d.Steps = append(d.Steps, deployment.Step{Parent: planner.Ingress + i, Service: "stage", Module: "module"})
	}
	d.Steps = append(d.Steps, deployment.Step{Parent: stages - 1, Sink: &deployment.Sink{Label: "out"}})
	return d
}

// testSetting is on the first of the hosts a, b and c.
func testSetting(d *deployment.Deployment) *setting {
	s := newSetting(Config{Self: "a", Cores: 1, Durable: true}, d)
	s.seen.Hop = profiler.HopCost{PerMessage: 50e-6}
	for _, name := range []string{"a", "b", "c"} {
		s.seen.Hosts = append(s.seen.Hosts, Host{Name: name, Alive: true, CPU: 1})
	}
	return s
}

// lines is a chunk of the lines from first up to end of a place. Its mark is the byte end.
func lines(place string, first, end int) *connector.Chunk {
	chunk := &connector.Chunk{Place: connector.Place{Name: place, First: int64(first)}, Count: end - first, Mark: []byte{byte(end)}}
	for line := first; line < end; line++ {
		chunk.Records = chunk.Records.Append(uint32(line-first), []byte{byte(line)})
	}
	return chunk
}

// emitted returns the effects of one kind since the last call.
func emitted[E Effect](s *setting) (effects []E) {
	for _, effect := range s.effects {
		if e, ok := effect.(E); ok {
			effects = append(effects, e)
		}
	}
	s.reset()
	return effects
}
