package postgres

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
	peer := remote.NewPeer(o.String(), env)
	var at mark
	_, err := o.config(env)
	if err = cmp.Or(err, remote.ParseMark(from, &at, &at.Version, markVersion)); err != nil {
		return nil, peer.Wrap(err)
	}
	return &sink{options: *o, env: env, peer: peer, position: newPosition(env, at), picker: tabular.NewPicker(env.WithPartial(o.Columns))}, nil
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

	rows    []row
	fields  tabular.Schema
	cells   cells
	refused []connector.Refused
}

func (s *sink) Write(ctx context.Context, records abi.Records) ([]connector.Refused, error) {
	for origin, record := range records.All() {
		s.rows = append(s.rows, row{origin, record, xxhash.Sum64(record)})
	}
	s.refused = nil
	err := s.deliver(ctx, s.rows)
	clear(s.rows)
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
		if rows, err = s.prepare(ctx, rows); err != nil || len(rows) == 0 {
			return err
		}
		if err = s.commit(ctx, rows); judge(err) == badRow {
			refusal, _ = errors.AsType[*pgconn.PgError](err)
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
	ctx, cancel := context.WithTimeout(ctx, commitPatience)
	defer cancel()
	if s.db, err = connect(ctx, config, s.options.Table); err != nil {
		return err
	}
	return s.position.load(ctx, s.db)
}

func (s *sink) disconnect() {
	if s.db != nil {
		s.db.close()
	}
	s.db = nil
	s.table = nil
}

// prepare fits the table to the rows and fills the cells. It returns the rows that are left to write, also with an error.
func (s *sink) prepare(ctx context.Context, rows []row) ([]row, error) {
	rows = s.position.without(rows, len(s.options.Key) > 0)
	if len(s.fields.Columns) > tabular.MaxColumns/2 {
		s.fields = tabular.Schema{} // Stray fields must not add up.
	}
	s.fields.Forget()
	rows = slices.DeleteFunc(rows, func(r row) bool { return !s.learn(r) })
	if len(rows) == 0 {
		return nil, nil
	}
	if err := s.fitTable(ctx); err != nil {
		return rows, err
	}
	columnOf := make([]int, len(s.fields.Columns))
	for i, f := range s.fields.Columns {
		columnOf[i] = s.table.find(f.Name)
	}
	s.cells.reset(s.table.columns)
	return slices.DeleteFunc(rows, func(r row) bool {
		values, _ := s.fields.Split(s.picker.Pick(r.record, ""))
		if c, found := s.table.misreads(values, columnOf); found {
			s.refuse(r, fmt.Sprintf("the column %q is of type %s, which would not keep its value as it is; make that column text", c.name, c.kind))
			return true
		}
		homeless := s.cells.add(values, columnOf)
		if homeless >= 0 {
			s.refuse(r, fmt.Sprintf("the table has no column for the field %q; add one, or list the fields to write in `columns`", s.fields.Columns[homeless].Name))
		}
		return homeless >= 0
	}), nil
}

// learn notes a row's types, unless it sets it aside.
func (s *sink) learn(r row) bool {
	values, isObject := s.fields.Learn(s.picker.Pick(r.record, ""))
	if !isObject {
		s.refuse(r, "not a JSON object, so it has no row in a table")
		return false
	}
	for _, name := range s.options.Key {
		i := slices.IndexFunc(s.fields.Columns, func(c tabular.Column) bool { return c.Name == name })
		if i < 0 || values[i].Kind() <= field.Null {
			s.refuse(r, fmt.Sprintf("it has no value in the field %q, which is of its key", name))
			return false
		}
	}
	return true
}

func (s *sink) fitTable(ctx context.Context) error {
	homeless := func(f tabular.Column) bool { return f.Seen != 0 && s.table.find(f.Name) < 0 }
	if s.table == nil || time.Since(s.describedAt) > describeEvery && slices.ContainsFunc(s.fields.Columns, homeless) {
		if err := s.describe(ctx); err != nil {
			return err
		}
	}
	// Another sink may have made the table or a column first, with other types.
	for range 2 {
		changes := s.table.changes(s.db.table, s.fields.Columns, s.options.Key, s.env.Partial)
		if len(changes) == 0 {
			break
		}
		if err := s.db.define(ctx, changes...); err != nil {
			return fmt.Errorf("%s: %w", changes[0], err)
		}
		if !s.table.exists {
			changes = changes[:1] // The rest is its comment.
		}
		s.peer.Log().Info(strings.Join(changes, "; "))
		if err := s.describe(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) describe(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, commitPatience)
	defer cancel()
	s.describedAt = time.Now()
	s.table, err = describe(ctx, s.db)
	return err
}

func (s *sink) commit(ctx context.Context, rows []row) error {
	var key []string
	for _, name := range s.options.Key {
		i := s.table.find(name)
		if i < 0 {
			return remote.Final(fmt.Errorf("the table has no column for the key %q", name))
		}
		key = append(key, s.table.columns[i].name)
	}
	ctx, cancel := context.WithTimeout(ctx, commitPatience)
	defer cancel()
	err := s.cells.store(ctx, s.db, key, s.position.entry(s.db, rows))
	if err == nil {
		s.position.entered(s.env)
	}
	return err
}

func (*sink) Flush(context.Context) error { return nil }

// End implements [connector.Ender]. It deletes the entries unless a checkpoint, or the next run, needs them.
func (s *sink) End(ctx context.Context, stopped bool) error {
	clear(s.position.ahead)
	if s.env.Recovers || resumes(s.env) && stopped || s.position.next == 0 {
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
