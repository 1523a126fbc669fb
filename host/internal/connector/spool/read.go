package spool

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/provenance"
)

// maxSpan is the most by which the arrivals in a chunk differ, since it has one time for all.
const maxSpan = 20 * time.Millisecond

// cursor is the reader's place. Only Read uses it.
type cursor struct {
	// Entries before start were read before the spool was opened.
	start int64
	// The next frame to load is at offset in the segment that starts with entry number segment.
	segment, offset int64
	// frames are loaded. The first entry left in them has the number next, and loaded follows the last.
	frames       []stored
	next, loaded int64
	buffer       *bufio.Reader
	// about is of the entry numbered next, once advance has been called. isNews says that the entry before had another.
	about  About
	isNews bool
	// lost counts the entries of segments that are gone, until a chunk tells of them.
	lost int64
}

// Read implements [connector.Source]. It returns only what is durable.
func (s *Spool) Read(ctx context.Context, chunk *connector.Chunk, limit int) (err error) {
	c := &s.cursor
	for c.next < c.start || len(c.frames) == 0 {
		if len(c.frames) > 0 {
			c.advance()
			c.pop()
		} else if err := s.load(ctx); err != nil {
			return err
		}
	}
	chunk.Place = connector.Place{Name: s.name, Unit: "record", First: c.next}
	chunk.Arrived = c.frames[0].arrived
	chunk.Lost = c.lost
	c.lost = 0
	if chunk.Lost > 0 {
		limit = 0 // so that the count has a mark of its own
	}
	c.advance()
	chunk.CSV = c.about.CSV
	for len(c.frames) > 0 && remote.HasRoom(chunk, limit, c.next) && c.frames[0].arrived.Sub(chunk.Arrived) < maxSpan {
		c.advance()
		if c.about.CSV != chunk.CSV {
			break
		}
		position := c.next
		if s.Metadata && (c.isNews || len(chunk.Metadata) == 0) {
			chunk.Metadata = append(chunk.Metadata, provenance.Metadata{
				Origin: uint32(position - chunk.Place.First), Topic: c.about.Topic, Time: c.frames[0].arrived, Headers: c.about.Headers,
			})
		}
		if reason, record := c.pop(); reason == "" {
			chunk.Records = chunk.Records.Append(uint32(position-chunk.Place.First), record)
			chunk.Count++
		} else {
			chunk.Rejected = append(chunk.Rejected, connector.Rejected{Position: position, Bytes: bytes.Clone(record), Reason: reason})
		}
	}
	s.mu.Lock()
	chunk.Backlog = s.durable - c.next
	s.mu.Unlock()
	chunk.Mark, err = json.Marshal(place{version, s.id, c.next})
	return err
}

// advance moves past any remarks to the next entry.
func (c *cursor) advance() {
	frame := &c.frames[0]
	for {
		kind, remark, rest := frame.entries.Next()
		if kind < remarkAbout {
			return
		}
		if kind == remarkAbout {
			c.about = decodeAbout(remark)
			c.isNews = true
		}
		frame.entries = rest
	}
}

func (c *cursor) pop() (reason string, record []byte) {
	frame := &c.frames[0]
	reasonSize, entry, rest := frame.entries.Next()
	frame.entries = rest
	frame.count--
	c.isNews = frame.count == 0
	if frame.count == 0 {
		c.frames[0] = stored{}
		c.frames = c.frames[1:]
		c.about = About{}
	}
	c.next++
	return string(entry[:reasonSize]), entry[reasonSize:]
}

// load waits for entries and loads about a chunk of frames, or none if it only moved to another segment.
func (s *Spool) load(ctx context.Context) error {
	seg, durable, err := s.awaitSegment(ctx)
	if err != nil {
		return err
	}
	// The file is not kept open, since Windows could then not delete it.
	file, err := os.Open(s.path(seg.first))
	if err != nil {
		return err
	}
	defer file.Close()
	err = s.cursor.loadFrames(file, seg.size, durable)
	if errors.Is(err, errDamaged) {
		return fmt.Errorf("%s is damaged at byte %d: %w; move the file away to go on without the rest of its records", file.Name(), s.cursor.offset, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	return nil
}

// awaitSegment waits for something to load, and moves the cursor to the segment that has it.
func (s *Spool) awaitSegment(ctx context.Context) (seg segment, durable int64, err error) {
	c := &s.cursor
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		wanted := max(c.loaded, c.start)
		ended := func() bool { return s.err != nil || s.sealed && s.durable == s.written }
		if err := s.mu.Await(ctx, func() bool { return wanted < s.durable || ended() }); err != nil {
			return seg, 0, err
		}
		if wanted >= s.durable && s.err != nil {
			return seg, 0, s.err
		} else if wanted >= s.durable {
			return seg, 0, io.EOF
		}
		// Numbers skip where a damaged segment was moved away.
		i := len(s.segments) - 1
		for i > 0 && s.segments[i].first > wanted {
			i--
		}
		if s.segments[i].first == c.segment && c.offset >= s.segments[i].size && i+1 < len(s.segments) {
			i++
		}
		seg = s.segments[i]
		if seg.first != c.segment {
			c.lost += max(seg.first-wanted, 0)
			c.segment = seg.first
			c.offset = 0
			c.next = seg.first
			c.loaded = seg.first
		}
		if c.loaded < s.durable {
			return seg, s.durable, nil
		}
	}
}

func (c *cursor) loadFrames(file *os.File, size, durable int64) error {
	if c.buffer == nil {
		c.buffer = bufio.NewReaderSize(nil, connector.ChunkBytes)
	}
	c.buffer.Reset(io.NewSectionReader(file, c.offset, size-c.offset))
	if c.offset == 0 {
		if _, err := readMagic(c.buffer); err != nil {
			return err
		}
		c.offset = int64(len(segmentMagic))
	}
	for end := min(size, c.offset+connector.ChunkBytes); c.offset < end && c.loaded < durable; {
		frame, err := readFrame(c.buffer, size-c.offset)
		if err != nil && len(c.frames) > 0 {
			break // the next load meets it again, after the good frames are read
		} else if err != nil {
			return err
		}
		c.frames = append(c.frames, frame)
		c.offset += frame.size
		c.loaded += frame.count
	}
	return nil
}
