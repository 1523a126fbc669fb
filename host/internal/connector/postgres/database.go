package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/host/internal/connector/remote"
)

// maxPrepared bounds the statements that a connection keeps.
const maxPrepared = 256

// database is a connection, and the quoted names of the two tables.
type database struct {
	conn             *pgconn.PgConn
	table, positions string
	prepared         map[string]*pgconn.StatementDescription
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func connect(ctx context.Context, config *pgconn.Config, table string) (*database, error) {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil && config.RequireAuth != "" && strings.Contains(err.Error(), "require_auth") {
		return nil, remote.Final(fmt.Errorf("%w; to send a password in clear, put sslmode=disable in the url", err))
	} else if err != nil {
		return nil, err
	}
	db := &database{conn: conn, prepared: map[string]*pgconn.StatementDescription{}}
	if err = db.locate(ctx, table); err == nil {
		err = db.preparePositions(ctx)
	}
	if err != nil {
		db.close()
		return nil, err
	}
	return db, nil
}

func (db *database) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	_ = db.conn.Close(ctx) // Nothing is left to commit.
}

// query returns rows of text, in which null is "".
func (db *database) query(ctx context.Context, sql string, arguments ...string) (rows [][]string, _ error) {
	var values [][]byte
	for _, argument := range arguments {
		values = append(values, []byte(argument))
	}
	result := db.conn.ExecParams(ctx, sql, values, nil, nil, nil)
	for result.NextRow() {
		var cells []string
		for _, cell := range result.Values() {
			cells = append(cells, string(cell))
		}
		rows = append(rows, cells)
	}
	_, err := result.Close()
	return rows, err
}

// define runs statements in one transaction, while no other sink does.
func (db *database) define(ctx context.Context, statements ...string) error {
	const lock = "SELECT pg_advisory_xact_lock(2003134834)" // "weir"
	return db.conn.Exec(ctx, strings.Join(append([]string{lock}, statements...), ";")).Close()
}

// locate finds the table as it is written, or else in lower case as SQL would. The part before a dot is a schema if there is such a one.
func (db *database) locate(ctx context.Context, name string) error {
	candidates := [][2]string{{"", name}, {"", strings.ToLower(name)}}
	if schema, table, qualified := strings.Cut(name, "."); qualified {
		found, err := db.query(ctx, "SELECT nspname FROM pg_namespace WHERE nspname::text IN ($1, lower($1)) ORDER BY nspname::text = $1 DESC", schema)
		if err != nil {
			return err
		} else if len(found) > 0 {
			candidates = [][2]string{{quote(found[0][0]) + ".", table}, {quote(found[0][0]) + ".", strings.ToLower(table)}}
		}
	}
	chosen := candidates[0]
	for _, candidate := range slices.Backward(candidates) {
		found, err := db.query(ctx, "SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)", candidate[0]+quote(candidate[1]))
		if err != nil {
			return err
		} else if len(found) > 0 {
			chosen = [2]string{quote(found[0][0]) + ".", candidate[1]}
		}
	}
	db.table = chosen[0] + quote(chosen[1])
	db.positions = chosen[0] + positionsTable
	return nil
}

func (db *database) preparePositions(ctx context.Context) error {
	found, err := db.query(ctx, "SELECT 1 WHERE to_regclass($1) IS NOT NULL", db.positions)
	if err != nil {
		return err
	} else if len(found) > 0 {
		_, err = db.query(ctx, "DELETE FROM "+db.positions+" WHERE written < now() - $1::interval", staleAfter)
		return err
	}
	create := "CREATE TABLE IF NOT EXISTS " + db.positions +
		" (sink text, number bigint, row_count bigint NOT NULL, digests bytea NOT NULL, written timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (sink, number))"
	if err := db.define(ctx, create, "ALTER TABLE "+db.positions+" ALTER digests SET STORAGE EXTERNAL"); err != nil {
		return fmt.Errorf("%w; Weir keeps its position in a table that this makes: %s", err, create)
	}
	return nil
}

func (db *database) prepare(ctx context.Context, sql string) (_ *pgconn.StatementDescription, err error) {
	statement := db.prepared[sql]
	if statement == nil {
		statement, err = db.conn.Prepare(ctx, "weir"+strconv.Itoa(len(db.prepared)), sql, nil)
		if err == nil {
			db.prepared[sql] = statement
		}
	}
	return statement, err
}

// unprepare forgets the statements, whose parameters have the types that the columns had.
func (db *database) unprepare(ctx context.Context) error {
	clear(db.prepared)
	return db.conn.Exec(ctx, "DEALLOCATE ALL").Close()
}

// private is an error that may quote the url or a record, which the status, being for all users, must not.
type private struct{ error }

func (p private) Unwrap() error { return p.error }

// Unquoted implements [remote.Quoting].
func (p private) Unquoted() string {
	const diskFull, shuttingDown = "53100", "57"
	answer, answered := errors.AsType[*pgconn.PgError](p.error)
	errno, isErrno := errors.AsType[syscall.Errno](p.error)
	lookup, isLookup := errors.AsType[*net.DNSError](p.error)
	switch {
	case answered && (answer.Code == diskFull || strings.HasPrefix(answer.Code, shuttingDown)):
		return answer.Message
	case answered:
		return "the server answers with SQLSTATE " + answer.Code + "; see weir logs"
	case isErrno:
		return errno.Error()
	case isLookup:
		return lookup.Err
	}
	return "it does not answer as it should; see weir logs"
}

// verdict is what an error means.
type verdict int

const (
	// passing needs only another attempt, on a new connection.
	passing verdict = iota
	// badRow is the fault of one of the rows.
	badRow
	// overtaken says that another entry has taken the number.
	overtaken
	// reshaped says that the table is not as it was described.
	reshaped
	denied
	fatal
)

// judge goes by the codes in the manual's appendix "PostgreSQL Error Codes".
func judge(err error) verdict {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	if !answered || len(answer.Code) < 2 {
		return passing
	}
	switch class := answer.Code[:2]; {
	case answer.Code == "23505" && answer.TableName == positionsTable:
		return overtaken
	case class == "22", class == "23", class == "44", class == "54", class == "P0":
		return badRow
	case answer.Code == "42P01", answer.Code == "42703":
		return reshaped
	case class == "28", class == "3D", answer.Code == "42501":
		return denied
	case class == "42", class == "0A", class == "3F":
		return fatal
	}
	return passing
}
