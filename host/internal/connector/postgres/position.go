package postgres

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir/host/internal/connector"
)

// Each transaction adds a numbered entry to positionsTable, with a digest of each record that it wrote.
// The entries after a mark say which of the records that come again are in the table already.
const (
	positionsTable = "weir_positions"
	markVersion    = 1
	digestSize     = 8
	// keptMarks is how many of the latest marks keep their entries. The last may never be stored.
	keptMarks = 3
	// staleAfter is when the entries of an application that never came back are deleted.
	staleAfter = "30 days"
)

type mark struct {
	Version int `json:"postgres"`
	// Sink names the entries, and Next is the first that the mark does not cover.
	Sink string `json:"sink"`
	Next int64  `json:"next"`
	// Ahead has the digests of records that the table had before the mark, but that follow it.
	Ahead []byte `json:"ahead,omitempty"`
}

// position is a sink's entries.
type position struct {
	sink string
	next int64
	// ahead counts, by digest, the records that are in the table and have yet to be given to this sink.
	ahead map[uint64]int32
	// misses counts the records since one of those came.
	misses int
	// unrepeated says that what the entries so far are of will not come again.
	unrepeated bool
	// resumes says that the entries outlive a run that does not finish, and inherited that those of such a run have yet to be held against the table.
	resumes, inherited bool
	// marks has Next of the latest marks. Entries below kept are not needed, and those below deleted are gone.
	marks         []int64
	kept, deleted int64
}

func newPosition(env connector.Env, from mark, resumes bool) *position {
	p := &position{sink: from.Sink, next: from.Next, ahead: map[uint64]int32{}, unrepeated: env.Feed.Piped, resumes: resumes}
	p.expect(from.Ahead)
	if p.sink == "" {
		seed := rand.Text()
		if resumes {
			seed = env.Lineage
		}
		digest := sha256.Sum256([]byte(seed))
		p.sink = fmt.Sprintf("v%d-%x", markVersion, digest[:16])
	}
	p.inherited = resumes && p.next == 0
	return p
}

func (p *position) expect(digests []byte) {
	for ; len(digests) >= digestSize; digests = digests[digestSize:] {
		p.ahead[binary.LittleEndian.Uint64(digests)]++
	}
	p.misses = 0
}

// load takes in the entries that an earlier sink, or an attempt whose answer was lost, has made.
func (p *position) load(ctx context.Context, db *database) error {
	entries, err := db.query(ctx, "SELECT number, encode(digests, 'hex') FROM "+db.positions+" WHERE sink = $1 AND number >= $2 ORDER BY number",
		p.sink, strconv.FormatInt(p.next, 10))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		var digests []byte
		if _, err := fmt.Sscanf(entry[0]+" "+entry[1], "%d %x", &p.next, &digests); err != nil {
			return fmt.Errorf("%s is damaged: %w", db.positions, err)
		}
		p.next++
		p.expect(digests)
	}
	if p.unrepeated {
		p.unrepeated = false
		clear(p.ahead)
	}
	return nil
}

func (p *position) drop(ctx context.Context, db *database) error {
	_, err := db.query(ctx, "DELETE FROM "+db.positions+" WHERE sink = $1", p.sink)
	return err
}

// without drops the rows that the table has. Updates are dropped only up to the first new one, since a later one may undo that.
func (p *position) without(rows []row, updates bool) []row {
	if len(p.ahead) == 0 {
		return rows
	}
	return slices.DeleteFunc(rows, func(r row) bool {
		switch p.ahead[r.digest] {
		case 0:
			p.misses++
			if updates {
				clear(p.ahead)
			}
			return false
		case 1:
			delete(p.ahead, r.digest)
		default:
			p.ahead[r.digest]--
		}
		p.misses = 0
		return true
	})
}

// entry returns the statements that go in one transaction with the rows. They hold nothing of the user's but a quoted name.
func (p *position) entry(db *database, rows []row) []string {
	digests := make([]byte, 0, digestSize*len(rows))
	for _, r := range rows {
		digests = binary.LittleEndian.AppendUint64(digests, r.digest)
	}
	statements := []string{fmt.Sprintf("INSERT INTO %s (sink, number, row_count, digests) VALUES (%s, %d, %d, decode('%s', 'base64'))",
		db.positions, p.literal(), p.next, len(rows), base64.StdEncoding.EncodeToString(digests))}
	if p.kept > p.deleted {
		statements = append(statements, fmt.Sprintf("DELETE FROM %s WHERE sink = %s AND number >= %d AND number < %d", db.positions, p.literal(), p.deleted, p.kept))
	}
	return statements
}

func (p *position) literal() string {
	return fmt.Sprintf("convert_from(decode('%x', 'hex'), 'UTF8')", p.sink)
}

// entered follows the commit of an entry.
func (p *position) entered(env connector.Env) {
	p.deleted = p.kept
	p.next++
	if !env.Recovers && !p.resumes {
		p.kept = p.next
	}
}

// mark gives up on records that should have come by now, as those of an operator that depends on the clock never do.
func (p *position) mark(env connector.Env) mark {
	if p.misses > len(p.ahead) && !p.resumes {
		clear(p.ahead)
	}
	p.marks = append(p.marks[max(0, len(p.marks)+1-keptMarks):], p.next)
	if env.Recovers {
		p.kept = p.marks[0]
	}
	m := mark{Version: markVersion, Sink: p.sink, Next: p.next}
	for digest, count := range p.ahead {
		for range count {
			m.Ahead = binary.LittleEndian.AppendUint64(m.Ahead, digest)
		}
	}
	return m
}
