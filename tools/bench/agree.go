package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"os"
)

// tolerance is the relative difference allowed between numbers: Weir's sums are exact, and a float's are not.
const tolerance = 1e-12

// sameInOrder checks that two files hold the same records in the same order.
func sameInOrder(gotPath, wantPath string) error {
	return scan(gotPath, func(got *bufio.Scanner) error {
		return scan(wantPath, func(want *bufio.Scanner) error {
			for line := 1; ; line++ {
				hasGot, hasWant := got.Scan(), want.Scan()
				if !hasGot && !hasWant {
					return nil
				}
				if hasGot != hasWant || !sameRecord(got.Bytes(), want.Bytes()) {
					return fmt.Errorf("%s:%d: the outputs differ: %q, but %s has %q", gotPath, line, got.Bytes(), wantPath, want.Bytes())
				}
			}
		})
	})
}

func sameRecord(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var x, y map[string]json.RawMessage
	if json.Unmarshal(a, &x) != nil || json.Unmarshal(b, &y) != nil {
		return false
	}
	return maps.EqualFunc(x, y, func(a, b json.RawMessage) bool {
		var m, n float64
		numbers := json.Unmarshal(a, &m) == nil && json.Unmarshal(b, &n) == nil
		return bytes.Equal(a, b) || numbers && (bytes.ContainsRune(a, '.') || bytes.ContainsRune(b, '.')) && math.Abs(m-n) <= tolerance*math.Abs(n)
	})
}

// sameInAnyOrder checks that two files hold the same lines. Bento's threads reorder its blocks.
func sameInAnyOrder(gotPath, wantPath string) error {
	seed := maphash.MakeSeed()
	var lines [2]int
	var sums [2]uint64
	for i, path := range []string{gotPath, wantPath} {
		err := scan(path, func(s *bufio.Scanner) error {
			for s.Scan() {
				lines[i], sums[i] = lines[i]+1, sums[i]+maphash.Bytes(seed, s.Bytes())
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if lines[0] != lines[1] || sums[0] != sums[1] {
		return fmt.Errorf("the outputs differ: %s (%d lines) and %s (%d lines)", gotPath, lines[0], wantPath, lines[1])
	}
	return nil
}

func scan(path string, use func(*bufio.Scanner) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 256<<10), 256<<10)
	return errors.Join(use(lines), lines.Err(), file.Close())
}
