package spec

import (
	"os"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/deployment"
)

// FeedOf describes a union of sources. Only their own host can tell a named pipe from a file.
func FeedOf(sources []deployment.Source) connector.Feed {
	feed := connector.Feed{Finite: true}
	for _, stored := range sources {
		s, _ := SourceOf(stored) // Complete has read it.
		local := s.File != "" || s.Stream != ""
		regular := s.isFile() && !isDevice(s.File)
		feed.Finite = feed.Finite && regular && !s.Endless() && s.Pace == nil
		feed.Lasting = feed.Lasting || !local
		feed.Piped = feed.Piped || local && !regular
	}
	return feed
}

func isDevice(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}
