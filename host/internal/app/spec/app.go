// Package spec reads and checks an application's file. docs/applications.md is its reference.
package spec

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/order"
	"github.com/weir/weir/internal/strict"
)

// Limits on an application.
const (
	maxSources = 64
	// maxStages counts those of every branch, and maxSinks bounds the branches.
	maxStages = 256
	maxSinks  = 64
	maxShards = 256
	// maxConfig is the size of a stage's config as JSON. It is stored in the catalog.
	maxConfig = 1 << 20
	// A module's memory is at least one Wasm page and has 32-bit addresses.
	minMemory, maxMemory strict.Size = 64 << 10, 4 << 30
	// maxName keeps a name usable as a part of a file name, in bytes.
	maxName = 63
)

// App is an application: sources, and a tree of stages that ends in sinks.
// It round-trips through encoding/json and holds no secret.
type App struct {
	Name     string         `json:"name" doc:"Letters, digits, '-', '_' and '.'. Default: the file's name without its extension."`
	Rate     float64        `json:"rate,omitempty" doc:"The records a second to plan for until they are measured."`
	Sources  []Source       `json:"source" strict:"required,oneOrList" doc:"Where records come from. A list of sources is their union."`
	Order    *order.Options `json:"order,omitempty" doc:"Merges sources, the files of a pattern and partitions by event time. Text is the field that holds it."`
	Shards   int            `json:"shards" doc:"How many ingresses share a Kafka or JetStream source. Default 1."`
	Stages   []Stage        `json:"stages,omitempty" doc:"The services that records pass through, in order."`
	Sink     *Sink          `json:"sink,omitempty" doc:"Where records go, unless the last stage is a split."`
	Shed     *Shed          `json:"shed,omitempty" doc:"Allows records to be dropped in overload. Without it none ever is."`
	Rejected string         `json:"rejected,omitempty" doc:"The file for records that are set aside."`
	// File is the name given to Parse, for messages.
	File string `json:"file,omitempty" strict:"-"`
}

// Parse reads an application. Its paths are made absolute, taking them as relative to file.
func Parse(file string, data []byte) (*App, error) { return parse(allow.FS{}, file, data) }

func parse(disk allow.FS, file string, data []byte) (*App, error) {
	dir, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return nil, err
	}
	doc := document{App: App{Name: unnamed, Shards: 1, File: file}, dir: dir, disk: disk}
	if err := strict.Decode(file, data, &doc); err != nil {
		return nil, err
	}
	return &doc.App, nil
}

// Schema returns the JSON Schema of an application's file.
func Schema() []byte { return strict.Schema[App]("Weir application") }

// document completes an App while strict can still turn a key into a line.
type document struct {
	App
	dir string
	// disk is all that its checks may look at.
	disk allow.FS
}

// Validate checks what involves several parts, each of which has checked itself.
func (d *document) Validate() error {
	d.resolve(d.dir)
	for _, check := range []func() error{d.settleName, d.checkHead, d.checkSources, d.checkOrder, d.checkTree, d.checkFiles, d.checkShards, d.checkLoops, d.checkParquet, d.passBytes} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (a *App) checkHead() error {
	if a.Rate < 0 {
		return strict.At("rate", errors.New("rate must not be negative"))
	}
	return strict.At("name", CheckName("name", a.Name))
}

func (a *App) checkSources() error {
	if len(a.Sources) == 0 || len(a.Sources) > maxSources {
		return strict.At("source", fmt.Errorf("an application has from 1 to %d sources, not %d", maxSources, len(a.Sources)))
	}
	seen := map[string]bool{}
	for i, source := range a.Sources {
		name := source.kind().String()
		if seen[name] && !source.isFile() {
			return atSource(i, fmt.Errorf("%s is listed twice", name))
		}
		seen[name] = true
	}
	return a.shareHosts()
}

func atSource(i int, err error) error { return strict.At("source", strict.AtIndex(i, err)) }

func (a *App) checkTree() error {
	if err := checkEnd("the application", a.Stages, a.Sink); err != nil {
		return err
	}
	stages, sinks := 0, 0
	return a.walk(func(*Stage) error {
		if stages++; stages > maxStages {
			return fmt.Errorf("an application has at most %d stages", maxStages)
		}
		return nil
	}, func(*Sink) error {
		if sinks++; sinks > maxSinks {
			return fmt.Errorf("an application has at most %d sinks", maxSinks)
		}
		return nil
	})
}

func (a *App) checkShards() error {
	switch {
	case a.Shards < 1 || a.Shards > maxShards:
		return strict.At("shards", fmt.Errorf("shards must be from 1 to %d", maxShards))
	case a.Shards == 1:
		return nil
	case len(a.Sources) > 1 || !a.Sources[0].canShard():
		return strict.At("shards", errors.New("shards needs exactly one source, of kind kafka or jetstream"))
	case a.Sources[0].Host != nil:
		return atSource(0, strict.At("host", errors.New("a source with shards runs on several hosts, so it cannot name one")))
	}
	return a.walk(nil, func(sink *Sink) error {
		if sink.isLocal() {
			return fmt.Errorf("shards cannot share %s: write to kafka, jetstream, mqtt, http or postgres", sink)
		}
		if sink.MQTT != nil && sink.MQTT.ClientID != "" {
			return strict.At("mqtt", strict.At("client_id", errors.New("shards cannot share one client_id")))
		}
		return nil
	})
}
