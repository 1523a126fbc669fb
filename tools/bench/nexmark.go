package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// This file runs the applications in nexmarkFolder, and says the same in SQL.

const nexmarkFolder = "examples/nexmark/"

const (
	bidColumns     = "auction, bidder, price, channel STRING, url STRING, dateTime TIMESTAMP, extra STRING"
	auctionColumns = "id, itemName STRING, description STRING, initialBid, reserve, dateTime TIMESTAMP, expires TIMESTAMP, seller, category, extra STRING"
	personColumns  = "id, name STRING, emailAddress STRING, creditCard STRING, city STRING, state STRING, dateTime TIMESTAMP, extra STRING"
)

var (
	bidTable     = eventTable("bid", ".jsonl", bidColumns)
	auctionTable = eventTable("auction", ".jsonl", auctionColumns)
	personTable  = eventTable("person", ".jsonl", personColumns)
	sideTable    = eventTable("side", ".csv", "key, value STRING")
)

func eventTable(name, extension, columns string) table {
	return table{name, columnsOf(columns), func(b *bench, small bool) (string, error) {
		folder, err := b.generateEvents(small)
		return filepath.Join(folder, name+extension), err
	}}
}

// generateEvents returns the folder of the events, and writes them unless this run has.
func (b *bench) generateEvents(small bool) (folder string, err error) {
	events := b.events
	if small {
		events = 100
	}
	folder = "nexmark-" + strconv.Itoa(events)
	if b.made[folder] {
		return folder, nil
	}
	b.made[folder] = true
	if err := os.MkdirAll(b.path(folder), 0o777); err != nil {
		return "", err
	}
	_, err = b.measure(contender{program: generator, args: []string{"-events", strconv.Itoa(events), "-dir", folder}})
	return folder, err
}

// example copies an application to the events that it reads, and returns its run.
func (b *bench) example(name string, small bool) (contender, error) {
	folder, err := b.generateEvents(small)
	if err != nil {
		return contender{}, err
	}
	text, err := os.ReadFile(filepath.Join(b.root, nexmarkFolder, name+".yaml"))
	if err != nil {
		return contender{}, err
	}
	name = filepath.Join(folder, name)
	c := contender{program: weir, args: []string{"run", name + ".yaml", "--quiet"}, output: name + ".jsonl", runs: b.repeats}
	if strings.Contains(string(text), "sink: {folder:") {
		c.output = name
	}
	return c, b.write(name+".yaml", string(text))
}

// readyExample is example with the cache warm.
func (b *bench) readyExample(name string) (contender, error) {
	const usesEveryModule = "q6"
	if !b.made[usesEveryModule] {
		b.made[usesEveryModule] = true
		warm, err := b.example(usesEveryModule, true)
		if err != nil {
			return contender{}, err
		}
		if _, err := b.measure(warm); err != nil {
			return contender{}, err
		}
	}
	return b.example(name, false)
}

func nexmarkQueries() []sqlQuery {
	all := nexmarkInSQL()
	for i := range all {
		q, name := &all[i], fmt.Sprint("q", i)
		q.name = "nexmark-" + name
		q.weir = func(b *bench) (contender, error) { return b.readyExample(name) }
		if q.tables == nil {
			q.tables = []table{bidTable}
		}
	}
	return all
}
