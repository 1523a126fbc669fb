package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxChanges bounds the lines that describe a change, and maxShown the characters of a value in one.
	maxChanges = 30
	maxShown   = 100
)

// part is a source, a stage, a sink or the rest of an application.
type part struct {
	// Parts of one kind can be changed into each other.
	kind, label string
	// values has the JSON of each key, by its dotted path.
	values map[string]string
}

// Changes says for people how a differs from old, in a line for each difference.
func (a *App) Changes(old *App) (lines []string) {
	was, now := old.parts(), a.parts()
	for _, continues := range []func(a, b part) bool{
		func(a, b part) bool { return a.label == b.label && maps.Equal(a.values, b.values) },
		func(a, b part) bool { return a.label == b.label },
		func(a, b part) bool { return a.kind == b.kind },
	} {
		now = slices.DeleteFunc(now, func(p part) bool {
			i := slices.IndexFunc(was, func(w part) bool { return continues(p, w) })
			if i >= 0 {
				lines = append(lines, p.changes(was[i])...)
				was = slices.Delete(was, i, i+1)
			}
			return i >= 0
		})
	}
	for _, p := range was {
		lines = append(lines, "removes "+p.label)
	}
	for _, p := range now {
		lines = append(lines, "adds "+p.label)
	}
	if len(lines) == 0 && string(encode(a)) != string(encode(old)) {
		lines = []string{"rearranges its sources, stages or branches"}
	}
	if len(lines) > maxChanges {
		lines = append(lines[:maxChanges], fmt.Sprintf("and %d more", len(lines)-maxChanges))
	}
	return lines
}

func (a *App) parts() []part {
	rest := *a
	rest.Sources = nil
	rest.Stages = nil
	rest.Sink = nil
	parts := []part{{values: flatten(rest)}}
	for _, source := range a.Sources {
		parts = append(parts, part{"source", "source " + source.kind().String(), flatten(source)})
	}
	return Branch{Weight: 1, Stages: a.Stages, Sink: a.Sink}.addParts(parts)
}

func (b Branch) addParts(parts []part) []part {
	for _, stage := range b.Stages {
		for _, child := range stage.Split {
			parts = child.addParts(parts)
		}
		if name, _, _ := strings.Cut(cmp.Or(stage.Service, stage.Module), "@"); name != "" {
			parts = append(parts, part{"stage " + name, "stage " + name, flatten(stage)})
		}
	}
	if b.Sink == nil {
		return parts
	}
	values := flatten(b.Sink)
	values["weight"] = fmt.Sprint(b.Weight)
	return append(parts, part{"sink", "sink " + b.Sink.String(), values})
}

func flatten[T any](options T) map[string]string {
	values := map[string]string{}
	var add func(path string, value json.RawMessage)
	add = func(path string, value json.RawMessage) {
		var members map[string]json.RawMessage
		if json.Unmarshal(value, &members) != nil {
			values[path[1:]] = string(value)
		}
		for key, member := range members {
			add(path+"."+key, member)
		}
	}
	add("", encode(options))
	return values
}

func (p part) changes(was part) (lines []string) {
	keys := maps.Clone(p.values)
	maps.Copy(keys, was.values)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if p.values[key] != was.values[key] {
			line := fmt.Sprintf("%s: %s: %s -> %s", was.label, key, shown(was.values[key]), shown(p.values[key]))
			lines = append(lines, strings.TrimPrefix(line, ": "))
		}
	}
	return lines
}

var (
	longHash   = regexp.MustCompile(`([0-9a-f]{12})[0-9a-f]{52}`)
	unescapeOp = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
)

func shown(value string) string {
	text := []rune(longHash.ReplaceAllString(unescapeOp.Replace(cmp.Or(value, "(none)")), "$1"))
	if len(text) > maxShown {
		return string(text[:maxShown]) + "…"
	}
	return string(text)
}
