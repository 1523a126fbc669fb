// Package costs measures what stages cost on sample input. docs/sdk.md explains the method.
package costs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/kit/internal/trial"
)

// Service is one row of a cost table. Times are seconds of CPU, and sizes are bytes.
type Service struct {
	Name string `json:"name"`
	// Host is where it was measured, if that was a cluster's.
	Host string `json:"host,omitempty"`
	// CPU is per input record, in full batches.
	CPU float64 `json:"cpu"`
	// A record of n bytes costs CPUBase + n × CPUPerByte. Fit is that line's R², or 0 if the sample's sizes were too alike to draw one.
	CPUBase    float64 `json:"cpu_base"`
	CPUPerByte float64 `json:"cpu_per_byte"`
	Fit        float64 `json:"fit"`
	// CPURead is the cost of reading a record, for a service that took the input itself and enough of it to tell.
	CPURead float64 `json:"cpu_read"`
	// CPUWrite is what the sinks that it feeds spend on an output record, if they are files or streams.
	CPUWrite float64 `json:"cpu_write"`
	// CPULocal stands for CPU in the larger batches of a file that stays on one host, or is 0 if those are no larger.
	CPULocal float64 `json:"cpu_local"`
	// HopCPU and HopCPUPerByte are what each end of a hop spends on a batch and on a byte. Only an application's profile has them.
	HopCPU        float64 `json:"hop_cpu"`
	HopCPUPerByte float64 `json:"hop_cpu_per_byte"`
	// Selectivity is output records per input record.
	Selectivity float64 `json:"selectivity"`
	// Bytes is the mean size of an output record.
	Bytes float64 `json:"bytes"`
	// CPUPerBatch is the cost of a batch with no records.
	CPUPerBatch float64 `json:"cpu_per_batch"`
	// CPULow and CPUHigh bound CPU with 95% confidence.
	CPULow  float64 `json:"cpu_low"`
	CPUHigh float64 `json:"cpu_high"`
	// Spread is the standard deviation of CPU from batch to batch, as a fraction of the mean.
	Spread float64 `json:"spread"`
	// BytesIn is the mean size of an input record.
	BytesIn float64 `json:"bytes_in"`
	// Memory is the most that an instance had.
	Memory int64 `json:"memory"`
	// Startup is the cost of a new instance of the compiled module, with its config.
	Startup float64 `json:"startup"`
	// RecordsPerCore is the input records a second that one core takes.
	RecordsPerCore float64 `json:"records_per_core"`
	// Records is how many of the sample reached the service.
	Records int64 `json:"records"`
	// Hash is the SHA-256 of the module.
	Hash     string `json:"hash"`
	Stateful bool   `json:"stateful"`
	// Keyed says that its state can be divided among hosts.
	Keyed bool `json:"keyed"`
	// CPUHome is the part of CPU that a keyed service's home spends to find the keys.
	CPUHome  float64  `json:"cpu_home"`
	Warnings []string `json:"warnings"`
}

func (s *Service) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// Options bound the work of profiling. Zero means the default.
type Options struct {
	// Duration is the CPU time spent on timing each stage. The default is a second.
	Duration time.Duration
	// Records is the most input to read. The default is 10 million, or fewer if they take a minute.
	Records int64
	// Pprof, if set, is given a profile of the modules' own functions, for go tool pprof.
	Pprof io.Writer `json:"-"`
}

// Profile measures each stage of the tree on what the stages before it make of the input.
// If the stages are one application's, layout has its steps, and its sinks and hops are measured too.
func Profile(ctx context.Context, tree trial.Tree, layout []deployment.Step, input trial.Input, options Options) ([]Service, error) {
	if options.Duration < 0 || options.Records < 0 {
		return nil, errors.New("the duration and the number of records cannot be negative")
	}
	s := newSurvey(len(tree), options.Records)
	runtime.LockOSThread() // The survey reads the thread's clock.
	defer runtime.UnlockOSThread()
	if err := tree.Run(ctx, input, s); err != nil {
		return nil, err
	}
	if s.read == 0 {
		return nil, errors.New("the input has no records" + s.unread.example())
	}
	services := make([]Service, len(tree))
	var whole *together
	if layout != nil && len(tree) > 0 {
		whole = newTogether(layout, tree, services, s.tallies[0].sample)
	}
	for i, stage := range tree {
		services[i] = s.tallies[i].describe(stage)
		if stage.Feeder == trial.FromSource {
			s.warn(&services[i])
			services[i].CPURead = s.readCost()
		}
		b := bench{stage: stage, tally: &s.tallies[i], duration: cmp.Or(options.Duration, defaultDuration), row: &services[i]}
		if err := b.measure(ctx); err != nil {
			return nil, err
		}
		s.tallies[i] = tally{} // frees its sample
	}
	if whole != nil {
		whole.measure(ctx, cmp.Or(options.Duration, defaultDuration)/2)
		runtime.UnlockOSThread() // A locked thread would make every wake-up dearer.
		defer runtime.LockOSThread()
		hop, err := timeHop(ctx)
		if err != nil {
			services[0].warn("a hop could not be measured, so plans take a typical one: %v", err)
		}
		for i := range services {
			services[i].HopCPU = hop.PerBatch
			services[i].HopCPUPerByte = hop.PerByte
		}
	}
	return services, ctx.Err()
}
