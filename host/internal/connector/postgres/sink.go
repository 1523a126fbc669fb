package postgres

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/connector/tabular"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/field"
)

const (
	// commitPatience bounds a transaction, after which it is tried on a new connection.
	commitPatience, closePatience = time.Minute, time.Second
	// describeEvery is how often a field with no column makes the sink look whether the user has added one.
	describeEvery = time.Second
)

// Open does not wait for the server.
func (o *SinkOptions) Open(_ context.Context, env connector.Env, from connector.Mark) (connector.Sink, error) {
	var at mark
	_, err := o.config(env)
	if err = cmp.Or(err, remote.ParseMark(from, &at, &at.Version, markVersion)); err != nil {
		return nil, fmt.Errorf("%s: %w", o, err)
	}
	return o.newSink(env, newPosition(env, at, o.resumes(env))), nil
}

func (o *SinkOptions) newSink(env connector.Env, at *position) *sink {
	return &sink{options: *o, env: env, peer: remote.NewPeer(o.String(), env), position: at, picker: tabular.NewPicker(env.WithPartial(o.Columns))}
}

// sink commits each write by itself, since that has to say which records the table refuses.
type sink struct {
	options  SinkOptions
	env      connector.Env
	peer     *remote.Peer
	position *position
	picker   *tabular.Picker

	// db is nil between connections, and table until it is described on this one.
	db          *database
	table       *table
	describedAt time.Time

	rows, piece []row
	fields      tabular.Schema
	// values has those of all the rows, and text their bytes.
	values  []field.Value
	text    []byte
	cells   cells
	refused []connector.Refused
}

func (s *sink) Write(ctx context.Context, records abi.Records) ([]connector.Refused, error) {
	for origin, record := range records.All() {
		s.rows = append(s.rows, row{origin: origin, record: record, digest: xxhash.Sum64(record)})
	}
	s.refused = nil
	err := s.deliver(ctx, s.rows)
	clear(s.rows)
	clear(s.piece[:cap(s.piece)])
	s.rows = s.rows[:0]
	slices.SortStableFunc(s.refused, func(a, b connector.Refused) int { return cmp.Compare(a.Origin, b.Origin) })
	return s.refused, err
}

// deliver halves the rows that the table refuses until it has found those at fault.
func (s *sink) deliver(ctx context.Context, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	var refusal *pgconn.PgError
	err := s.retry(ctx, func() (err error) {
		rows, err = s.write(ctx, rows)
		if refused, is := errors.AsType[rowRefused](err); is {
			refusal = refused.PgError
			return nil
		}
		return err
	})
	switch {
	case err != nil || refusal == nil:
		return err
	case len(rows) == 1:
		s.refuse(rows[0], strings.TrimSpace(fmt.Sprintf("the table refuses it: %s. %s", refusal.Message, refusal.Detail)))
		return nil
	}
	if err := s.deliver(ctx, rows[:len(rows)/2]); err != nil {
		return err
	}
	return s.deliver(ctx, rows[len(rows)/2:])
}

func (s *sink) refuse(r row, reason string) {
	s.refused = append(s.refused, connector.Refused{Origin: r.origin, Bytes: bytes.Clone(r.record), Reason: reason})
}

// retry gives an attempt a connection, and a new one after any failure, on which it learns what was committed meanwhile.
func (s *sink) retry(ctx context.Context, attempt func() error) error {
	try := func() error {
		err := s.connect(ctx)
		if err == nil {
			err = attempt()
		}
		if err != nil {
			s.disconnect()
		}
		return err
	}
	return s.peer.Retry(ctx, func() error {
		err := try()
		if v := judge(err); v == overtaken || v == reshaped {
			err = try()
		}
		if err == nil {
			return nil
		}
		switch judge(err) {
		case denied:
			return remote.Denied(private{err})
		case fatal, reshaped, badRow:
			return remote.Final(err)
		default:
			return private{err}
		}
	})
}

func (s *sink) connect(ctx context.Context) error {
	if s.db != nil {
		return nil
	}
	config, err := s.options.config(s.env)
	if err != nil {
		return err
	}
	connecting, cancel := context.WithTimeout(ctx, commitPatience)
	defer cancel()
	s.db, err = connect(connecting, config, s.options.Table)
	if err != nil {
		return err
	}
	// This has no limit, since it may read a large table.
	if err := s.inherit(ctx); err != nil {
		return err
	}
	loading, cancel := context.WithTimeout(ctx, commitPatience)
	defer cancel()
	return s.position.load(loading, s.db)
}

func (s *sink) disconnect() {
	if s.db != nil {
		s.db.close()
	}
	s.db = nil
	s.table = nil
}

// write commits the rows that the table lacks, but for those that it can tell will not do.
// It returns the rows that it tried, or that are left to write.
func (s *sink) write(ctx context.Context, rows []row) ([]row, error) {
	rows = s.position.without(rows, len(s.options.Key) > 0)
	if s.table != nil && s.table.listed != nil && len(rows) > firstPiece {
		if err := s.commit(ctx, rows, s.stream); !errors.Is(err, errIrregular) {
			return rows, err
		}
		s.table.listed = nil
	}
	rows = s.learnAll(rows)
	if len(rows) == 0 {
		return nil, nil
	}
	if err := s.fitTable(ctx); err != nil {
		return rows, err
	}
	rows = s.place(rows)
	if len(rows) == 0 {
		return nil, nil
	}
	return rows, s.commit(ctx, rows, s.store)
}

func (s *sink) commit(ctx context.Context, rows []row, send func(context.Context, []row) error) error {
	ctx, cancel := context.WithTimeout(ctx, commitPatience)
	defer cancel()
	err := send(ctx, rows)
	if answer, answered := errors.AsType[*pgconn.PgError](err); answered && judge(err) == badRow {
		return rowRefused{answer}
	} else if err != nil {
		return err
	}
	s.position.entered(s.env)
	return nil
}

// rowRefused is the answer to a transaction that has a row at fault.
type rowRefused struct{ *pgconn.PgError }

// store commits the cells, together with the entry of their rows.
func (s *sink) store(ctx context.Context, rows []row) error {
	var key []string
	for _, name := range s.options.Key {
		i := s.table.find(name)
		if i < 0 {
			return remote.Final(fmt.Errorf("the table has no column for the key %q", name))
		}
		key = append(key, s.table.columns[i].name)
	}
	entry, listed := s.position.entry(s.db, rows), s.cells.used()
	if len(key) > 0 || !s.cells.copyableAs(listed) {
		return s.cells.insert(ctx, s.db, key, entry)
	}
	if len(s.refused) == 0 {
		s.table.listed = listed
	}
	return s.db.copyIn(ctx, s.table.names(listed), entry, func(to io.Writer) error { return s.cells.writeTo(to, listed) })
}

func (*sink) Flush(context.Context) error { return nil }

// End implements [connector.Ender]. It deletes the entries unless a checkpoint, or the next run, may need them.
func (s *sink) End(ctx context.Context, _ bool) error {
	clear(s.position.ahead)
	if s.env.Recovers || s.position.resumes || s.position.next == 0 {
		return nil
	}
	return s.retry(ctx, func() error { return s.position.drop(ctx, s.db) })
}

func (s *sink) Sync(context.Context) (connector.Mark, error) {
	return json.Marshal(s.position.mark(s.env))
}

func (s *sink) Close() error {
	s.disconnect()
	return nil
}
