package spec

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/order"
	"github.com/weir/weir/internal/strict"
)

func (a *App) checkOrder() error {
	for i, source := range a.Sources {
		switch {
		case a.Order == nil:
		case source.Repeat > 1 || source.Repeat < 0:
			return atSource(i, strict.At("repeat", errors.New("repeat goes back in time, so order cannot merge this source")))
		case source.Pace != nil && source.Pace.Buffer > 0 && len(a.Sources) > 1:
			return atSource(i, strict.At("pace", errors.New("under order a source waits for the others, so its pace cannot have a buffer")))
		}
	}
	return nil
}

// OpenInput opens one of d.Inputs just after a mark, or from the start if that is nil. envOf gives each source's Env.
func OpenInput(ctx context.Context, d *deployment.Deployment, input int, envOf func(source int) connector.Env, from connector.Mark) (connector.Source, error) {
	if d.Order == nil {
		source, err := SourceOf(d.Sources[input])
		if err != nil {
			return nil, err
		}
		return source.Open(ctx, envOf(input), from)
	}
	options, err := readOptions[order.Options](d.Order)
	if err != nil {
		return nil, err
	}
	var members []order.Member
	for i, stored := range d.Sources {
		source, err := SourceOf(stored)
		if err != nil {
			return nil, err
		}
		more, err := source.members(ctx, envOf(i), &options, i)
		if err != nil {
			return nil, err
		}
		if len(d.Sources) == 1 && source.Pace != nil {
			return more[0].Open(from)
		}
		members = append(members, more...)
	}
	return options.Open(envOf(0), members, from)
}

// members returns what order merges of the source with an index: each of its files if it is finite, and
// otherwise itself. A pace applies to a source's records once they are merged with each other.
func (s Source) members(ctx context.Context, env connector.Env, options *order.Options, index int) ([]order.Member, error) {
	env.WantsJSON = true
	whole := order.Member{Key: fmt.Sprint(index), Label: s.String(), Name: s.Name}
	if pace := s.Pace; pace != nil {
		s.Pace = nil
		unpaced, err := s.members(ctx, env, options, index)
		whole.Open = func(from connector.Mark) (connector.Source, error) {
			return pace.Open(env.FS, from, func(from connector.Mark) (connector.Source, error) { return options.Open(env, unpaced, from) })
		}
		return []order.Member{whole}, err
	}
	if !s.isFile() || s.Endless() || isDevice(env.FS, s.File) {
		whole.Open = func(from connector.Mark) (connector.Source, error) { return s.Open(ctx, env, from) }
		return []order.Member{whole}, nil
	}
	paths, err := s.Files(env.FS)
	var members []order.Member
	for _, path := range paths {
		file := s
		file.File = path
		members = append(members, order.Member{
			Key: fmt.Sprintf("%d %+q", index, path), Label: path, Name: s.Name, Finite: true,
			Open: func(from connector.Mark) (connector.Source, error) { return file.Open(ctx, env, from) },
		})
	}
	return members, err
}
