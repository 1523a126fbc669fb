// Package postgres writes records as the rows of a PostgreSQL table.
package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/strict"
)

// maxName is the longest name that PostgreSQL does not cut short.
const maxName = 63

// SinkOptions describe a table to write.
type SinkOptions struct {
	URL   *remote.Secret `json:"url" strict:"required" doc:"Where postgres://USER:PASSWORD@HOST/DATABASE is: {env: NAME} or {file: PATH}."`
	Table string         `json:"table" strict:"required" doc:"The table, or SCHEMA.TABLE. It is created if it is missing."`
	Key   decode.Words   `json:"key,omitempty" doc:"The fields that identify a row. A record then updates the row that has its key."`
	// Columns comes from the key beside this connector's own.
	Columns []string `json:"-"`
}

// Validate implements [strict.Validator].
func (o *SinkOptions) Validate() error {
	schema, table, qualified := strings.Cut(o.Table, ".")
	if !isName(o.Table) && (!qualified || !isName(schema) || !isName(table)) || o.Table == positionsTable || table == positionsTable {
		return strict.At("table", fmt.Errorf("a table's name has from 1 to %d bytes, and is not %s", maxName, positionsTable))
	}
	if i := slices.IndexFunc(o.Key, func(name string) bool { return !isName(name) }); i >= 0 {
		return strict.At("key", fmt.Errorf("%q cannot name a column, which takes from 1 to %d bytes", o.Key[i], maxName))
	}
	return strict.At("key", o.Key.Distinct())
}

func isName(name string) bool {
	return name != "" && len(name) <= maxName && !strings.Contains(name, "\x00")
}

// Resolve makes the secret's path absolute.
func (o *SinkOptions) Resolve(dir string) { o.URL.Resolve(dir) }

func (o *SinkOptions) String() string { return "postgres table " + o.Table }

// config reads the URL. No error quotes it, since it may hold a password in any place.
func (o *SinkOptions) config(env connector.Env) (*pgconn.Config, error) {
	address, err := o.URL.Read(env.FS)
	if err != nil {
		return nil, err
	}
	config, err := parse(address, env.FS.Confined())
	if err != nil {
		return nil, err
	}
	inClear := func(f *pgconn.FallbackConfig) bool {
		return f.TLSConfig == nil && !remote.IsLoopback(f.Host) && !isSocket(f)
	}
	if slices.ContainsFunc(servers(config), inClear) && !strings.Contains(address, "sslmode=disable") {
		config.RequireAuth = cmp.Or(config.RequireAuth, "!password")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, remote.Timeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "weir "+env.App)
	config.RuntimeParams["client_encoding"] = "UTF8"
	// A time with no zone is in UTC, as everywhere in Weir, and 03/04/2024 is refused rather than guessed.
	config.RuntimeParams["timezone"] = "UTC"
	config.RuntimeParams["datestyle"] = "ISO, YMD"
	return config, nil
}

// parse lends a confined application nothing of the host's: no file, variable, socket or identity.
func parse(address string, confined bool) (*pgconn.Config, error) {
	var options pgconn.ParseConfigOptions
	if confined {
		options.ConnStringAllowedKeys = strings.Fields("host port database user password sslmode connect_timeout application_name target_session_attrs")
	}
	config, err := pgconn.ParseConfigWithOptions(strings.TrimSpace(address), options)
	if err != nil {
		return nil, errors.New("its url is not of the form postgres://USER:PASSWORD@HOST/DATABASE, or has an option that is wrong or names a file that cannot be read")
	}
	if !confined {
		return config, nil
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.User.Username() == "" || u.Host == "" || slices.ContainsFunc(servers(config), isSocket) {
		return nil, errors.New("its url must name the user and a host on the network")
	}
	password, _ := u.User.Password()
	query, _ := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B")) // To libpq a plus is no space.
	config.Password = cmp.Or(query.Get("password"), password)
	config.Database = cmp.Or(query.Get("dbname"), query.Get("database"), strings.TrimPrefix(u.Path, "/"))
	config.SSLCertMode = "disable"
	clear(config.RuntimeParams)
	return config, nil
}

func servers(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

func isSocket(server *pgconn.FallbackConfig) bool {
	network, _ := pgconn.NetworkAddress(server.Host, server.Port)
	return network == "unix"
}
