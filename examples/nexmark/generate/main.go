// Command generate writes the events of an auction site, after Nexmark's model: of every 50, one is a new
// person, three are auctions and 46 are bids. The same flags always give the same files.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// sideRows is the size of the table that q13 looks auctions up in.
const sideRows = 10_000

func main() {
	events := flag.Int("events", 100_000, "the number of events")
	seed := flag.Uint64("seed", 1, "chooses the random numbers")
	dir := flag.String("dir", ".", "the folder for person.jsonl, auction.jsonl, bid.jsonl and side.csv")
	flag.Parse()
	if err := generate(*dir, *events, *seed); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generate(dir string, events int, seed uint64) (err error) {
	// A writer keeps its first error for Flush.
	var writers [4]*bufio.Writer
	for i, name := range []string{"person.jsonl", "auction.jsonl", "bid.jsonl", "side.csv"} {
		file, failure := os.Create(filepath.Join(dir, name))
		if failure != nil {
			return failure
		}
		writers[i] = bufio.NewWriterSize(file, 256<<10)
		defer func() { err = errors.Join(err, writers[i].Flush(), file.Close()) }()
	}
	persons, auctions, bids, side := writers[0], writers[1], writers[2], writers[3]
	s := site{random: rand.New(rand.NewPCG(seed, 0))}
	for ; s.event < events; s.event++ {
		switch turn := s.event % round; {
		case turn == 0:
			s.writePerson(persons)
		case turn <= auctionsARound:
			s.writeAuction(auctions)
		default:
			s.writeBid(bids)
		}
	}
	fmt.Fprintln(side, "key,value")
	for key := range sideRows {
		fmt.Fprintf(side, "%d,v%d\n", key, key)
	}
	return nil
}
