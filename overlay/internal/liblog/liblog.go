// Package liblog sends what libraries log to slog, at debug level.
package liblog

import (
	"context"
	"log"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// Standard returns a logger for a library that takes a *log.Logger.
func Standard(to *slog.Logger, library string) *log.Logger {
	return slog.NewLogLogger(to.With("library", library).Handler(), slog.LevelDebug)
}

// Raft returns a logger for hashicorp/raft.
func Raft(to *slog.Logger) hclog.Logger {
	if !to.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	return hclog.New(&hclog.LoggerOptions{Output: Standard(to, "raft").Writer(), Level: hclog.Debug, DisableTime: true})
}
