package ingress

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/weir/weir/host/internal/absence"
	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/operators/classify"
	"github.com/weir/weir/sdk"
)

// sorter gives the records of one input their classes, for shedding.
type sorter struct {
	// classifier is compiled for the deployment of.
	of         *deployment.Deployment
	classifier *classify.Classifier
	fields     absence.Fields
	from       []sdk.From
}

func (in *Ingress) sort(s *sorter, ask flow.Read, chunk *connector.Chunk) []sampling.Class {
	d := ask.Sort
	if s.of != d {
		classifier, err := classify.New(spec.RuleOf(d))
		if err != nil {
			in.step(flow.Failed{Err: fmt.Errorf("shed: %w", err)})
			return nil
		}
		*s = sorter{of: d, classifier: classifier}
	}
	sources := d.Inputs()
	s.describe(sources[min(ask.Input, len(sources)-1)].Name, chunk)
	classes, notes := s.classifier.Classify(chunk.Records, s.from)
	// Of several sources, each may have fields of its own.
	if len(sources) > 1 {
		return classes
	}
	for _, note := range notes {
		s.fields.Note(slog.LevelDebug, note.Text)
	}
	for _, warning := range s.fields.EndBatch(chunk.Count, false) {
		in.Log.Printf(slog.LevelWarn, "shed looks at records as they are read, and %s", warning)
	}
	return classes
}

// describe lists where each record came from, if that can make a difference.
func (s *sorter) describe(source string, chunk *connector.Chunk) {
	s.from = s.from[:0]
	meta := s.of.Shed.ReadsMetadata() || s.of.AfterJoin() > 0
	if !meta && !chunk.CSV && len(chunk.Flips) == 0 {
		return
	}
	none := new(provenance.Metadata)
	var last *provenance.Metadata
	var values map[string]string
	for origin := range chunk.Records.All() {
		if m := cmp.Or(chunk.MetadataOf(origin), none); meta && m != last {
			last = m
			values = m.Values(source)
		}
		s.from = append(s.from, sdk.From{Input: -1, CSV: chunk.IsCSV(origin), Meta: values})
	}
}
