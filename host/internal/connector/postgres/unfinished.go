package postgres

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
)

// A run that keeps no checkpoint leaves its entries until it has finished, and the next one passes over their records.
// That holds only while the table has their rows. An entry shares its transaction, and so its xmin, with row_count of them.

// resumes reports whether a run finishes the one before. With a key there is no need, since a record may come twice.
func (o *SinkOptions) resumes(env connector.Env) bool {
	return env.Feed.Finite && !env.Recovers && len(o.Key) == 0
}

// Conclude follows a run over a finite input of which every sink has all. The next one then starts from nothing.
func (o *SinkOptions) Conclude(ctx context.Context, env connector.Env) error {
	if !o.resumes(env) {
		return nil
	}
	s := o.newSink(env, newPosition(env, mark{Next: math.MaxInt64}, true)) // It has no entry to load.
	defer s.disconnect()
	return s.retry(ctx, func() error { return s.position.drop(ctx, s.db) })
}

// recount is the statement that goes with one that writes all the table's rows anew.
func (p *position) recount(db *database) string {
	return fmt.Sprintf("UPDATE %s SET row_count = (SELECT count(*) FROM %s) WHERE sink = %s", db.positions, db.table, p.literal())
}

// inherit drops the entries of an earlier run whose rows were deleted since, and fails if it cannot tell which those are.
func (s *sink) inherit(ctx context.Context) error {
	p := s.position
	if !p.inherited {
		return nil
	}
	entries, err := s.db.query(ctx, "SELECT sum(length(digests)) / $2 FROM "+s.db.positions+" WHERE sink = $1 GROUP BY sink", p.sink, strconv.Itoa(digestSize))
	if err == nil && len(entries) > 0 {
		s.peer.Log().Info("the last run did not finish; going on from the " + entries[0][0] + " records that it wrote")
		err = p.reconcile(ctx, s.db)
	}
	p.inherited = err != nil
	return err
}

func (p *position) reconcile(ctx context.Context, db *database) error {
	// A role that may only insert, or sees only some rows, has to go by the entries.
	table, err := db.query(ctx, "SELECT has_table_privilege(oid, 'SELECT') AND NOT row_security_active(oid) FROM pg_class WHERE oid = to_regclass($1)", db.table)
	switch {
	case err != nil:
		return err
	case len(table) == 0:
		return p.drop(ctx, db)
	case table[0][0] != "t":
		return nil
	}
	if rows, err := db.query(ctx, "SELECT 1 FROM "+db.table+" LIMIT 1"); err != nil {
		return err
	} else if len(rows) == 0 {
		return p.drop(ctx, db)
	}
	left, err := p.survey(ctx, db)
	switch verdict := judge(err); {
	case verdict == reshaped || verdict == fatal:
		return nil // It has no xmin, as a view has none.
	case err != nil || left.missing == 0:
		return err
	case left.unclear:
		where := fmt.Sprintf("WHERE sink = '%s'", p.sink)
		return remote.Final(fmt.Errorf("the last run did not finish, and %d rows that it left in the table have since been deleted or changed, so its records cannot be told apart. "+
			"To write them all again, delete the rest of its rows and run: DELETE FROM %s %s. To go on with the table as it is, run: UPDATE %[2]s SET row_count = 0 %[3]s",
			left.missing, db.positions, where))
	}
	_, err = db.query(ctx, "DELETE FROM "+db.positions+" WHERE sink = $1 AND xmin::text = ANY (string_to_array($2, ' '))", p.sink, strings.Join(left.emptied, " "))
	return err
}

// remains is what the table has of an earlier run.
type remains struct {
	missing int64
	// emptied has the transactions of which no row is left.
	emptied []string
	// unclear says that a transaction has lost only some rows, or that there are later rows, which may be its own after an update.
	unclear bool
}

func (p *position) survey(ctx context.Context, db *database) (left remains, _ error) {
	transactions, err := db.query(ctx, `SELECT e.id, coalesce(e.row_count, 0), count(t.id)
		FROM (SELECT DISTINCT xmin::text AS id, row_count FROM `+db.positions+` WHERE sink = $1) e
		FULL JOIN (SELECT xmin::text AS id FROM `+db.table+` WHERE age(xmin) <= (SELECT max(age(xmin)) FROM `+db.positions+` WHERE sink = $1)) t ON t.id = e.id
		GROUP BY e.id, e.row_count`, p.sink)
	for _, t := range transactions {
		written, _ := strconv.ParseInt(t[1], 10, 64) // The server has counted both.
		found, _ := strconv.ParseInt(t[2], 10, 64)
		left.missing += max(0, written-found)
		if written > 0 && found == 0 {
			left.emptied = append(left.emptied, t[0])
		} else if written == 0 || found < written {
			left.unclear = true
		}
	}
	return left, err
}
