package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
)

// FeedOf describes a deployment's input. Only the machine of its sources can tell a named pipe from a file.
func FeedOf(disk allow.FS, d *deployment.Deployment) connector.Feed {
	if d.Attached != nil {
		return connector.Feed{Finite: d.Attached.Finite, Piped: d.Attached.Piped}
	}
	feed := connector.Feed{Finite: true}
	for _, stored := range d.Sources {
		s, _ := SourceOf(stored) // Complete has read it.
		local := s.File != "" || s.Stream != ""
		regular := s.isFile() && !isDevice(disk, s.File)
		feed.Finite = feed.Finite && regular && !s.Endless() && s.Pace == nil
		feed.Lasting = feed.Lasting || !local
		feed.Piped = feed.Piped || local && !regular
	}
	return feed
}

// Feed describes the application's input, as if it were on this machine.
func (a *App) Feed() connector.Feed {
	var sources []deployment.Source
	for _, source := range a.Sources {
		sources = append(sources, source.stored())
	}
	return FeedOf(allow.FS{}, &deployment.Deployment{Sources: sources})
}

func isDevice(disk allow.FS, path string) bool {
	info, err := disk.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}

// UnknownInputs is the digest of sources that are not all regular files.
const UnknownInputs = "unknown"

// DigestInputs changes when a file of the sources is added, removed or written to.
func DigestInputs(disk allow.FS, sources []deployment.Source) string {
	digest := sha256.New()
	for _, stored := range sources {
		s, _ := SourceOf(stored) // Complete has read it.
		paths, err := s.Files(disk)
		if err != nil {
			return UnknownInputs
		}
		for _, path := range paths {
			info, err := disk.Stat(path)
			if err != nil || !info.Mode().IsRegular() {
				return UnknownInputs
			}
			fmt.Fprintf(digest, "%q %d %d\n", path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return hex.EncodeToString(digest.Sum(nil))
}
