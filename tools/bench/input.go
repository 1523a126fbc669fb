package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
)

const (
	// blockLines is the size of the blocks that Bento reads. An empty line ends each.
	blockLines = 1000
	// firstTime is the event time of the first record, in milliseconds.
	firstTime = 1_700_000_000_000
)

// dataset appends the i-th line of an input, which is the same in every run.
type dataset struct {
	name string
	// header is the first line of a CSV file.
	header string
	line   func(dst []byte, i int, random *rand.Rand) []byte
}

// readings are 1,000 a second from 100 sensors. A tenth have a value above 900.
var readings = dataset{name: "readings", line: func(dst []byte, i int, random *rand.Rand) []byte {
	return appendReading(dst, i, random.IntN(100), 1+random.IntN(10_000))
}}

// passing are readings that all pass the filter.
var passing = dataset{name: "passing", line: func(dst []byte, i int, random *rand.Rand) []byte {
	return appendReading(dst, i, random.IntN(100), 9001+random.IntN(1000))
}}

func appendReading(dst []byte, i, sensor, tenths int) []byte {
	return fmt.Appendf(dst, `{"id":%d,"ts":%d,"sensor":"dev-%03d","value":%d.%d,"ok":true}`+"\n",
		i, firstTime+int64(i), sensor, tenths/10, tenths%10)
}

// bids follow Nexmark's model: 10,000 a second, on the latest 100 auctions, half of them on a hot one.
var bids = dataset{name: "bids", line: func(dst []byte, i int, random *rand.Rand) []byte {
	const firstID, bidsPerAuction, bidsPerPerson, open = 1000, 15, 46, 100
	latest := i / bidsPerAuction
	auction := max(0, latest-random.IntN(open))
	if random.IntN(2) == 0 {
		auction = latest / open * open
	}
	bidder := max(0, i/bidsPerPerson-random.IntN(1000))
	return fmt.Appendf(dst, `{"auction":%d,"bidder":%d,"price":%d,"ts":%d}`+"\n",
		firstID+auction, firstID+bidder, 100+random.IntN(100<<random.IntN(20)), firstTime+int64(i/10))
}}

// air is 10,000 readings a second from 100 sensors and a million users. A tenth have a co above 900.
var air = dataset{name: "air", line: airLine(`{"ts":%d,"sensor":"dev-%03d","user":"u%06d","zone":"%s","co":%.1f,"temp":%.1f}` + "\n")}

// airTable is air as CSV.
var airTable = dataset{name: "air", header: "ts,sensor,user,zone,co,temp\n", line: airLine("%d,dev-%03d,u%06d,%s,%.1f,%.1f\n")}

func airLine(format string) func([]byte, int, *rand.Rand) []byte {
	zones := []string{"north", "south", "east", "west"}
	return func(dst []byte, i int, random *rand.Rand) []byte {
		return fmt.Appendf(dst, format, firstTime+int64(i/10), random.IntN(100), random.IntN(1_000_000),
			zones[random.IntN(len(zones))], float64(1+random.IntN(10_000))/10, float64(random.IntN(400))/10)
	}
}

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// input returns the name of a file of that many records, and writes it unless this run has.
func (b *bench) input(d dataset, records int, inBlocks bool) (string, error) {
	name := fmt.Sprintf("%s-%d.jsonl", d.name, records)
	if d.header != "" {
		name = fmt.Sprintf("%s-%d.csv", d.name, records)
	}
	if inBlocks {
		name += ".blocks"
	}
	if b.made[name] {
		return name, nil
	}
	file, err := os.Create(b.path(name))
	if err != nil {
		return "", err
	}
	w, random := bufio.NewWriterSize(file, 256<<10), newRandom()
	_, _ = w.WriteString(d.header)
	for i := range records {
		line := d.line(w.AvailableBuffer(), i, random)
		if inBlocks && (i%blockLines == blockLines-1 || i == records-1) {
			line = append(line, '\n')
		}
		_, _ = w.Write(line) // Flush reports the first error.
	}
	b.made[name] = true
	// Synced, so that no measurement shares the machine with the write-back.
	return name, errors.Join(w.Flush(), file.Sync(), file.Close())
}
