package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/abi"
)

const (
	passKey, passHeaders = "key", "headers"
	// keyHeader carries the key where messages have none.
	keyHeader = "key"
	// SelfHeader marks an application's own messages, so it is never passed on.
	SelfHeader = "weir-app"
)

// Passing is the option of a broker's sink that passes on what came with a record.
type Passing struct {
	Pass []string `json:"pass,omitempty" strict:"oneOrList" doc:"What a message takes from the one that its record came from: key, headers, or both."`
}

// CheckPass reports a word that pass does not take.
func (p Passing) CheckPass() error {
	for i, word := range p.Pass {
		if word != passKey && word != passHeaders {
			return strict.At("pass", strict.AtIndex(i, fmt.Errorf("pass takes %s and %s, not %q", passKey, passHeaders, word)))
		}
	}
	return nil
}

// PassesKey reports whether a message takes its key.
func (p Passing) PassesKey() bool { return slices.Contains(p.Pass, passKey) }

// Needs returns the metadata that batches must carry for the sink.
func (p Passing) Needs() (needs provenance.Needs) {
	if p.PassesKey() {
		needs.Metadata = append(needs.Metadata, "key", "header."+keyHeader)
	}
	if slices.Contains(p.Pass, passHeaders) {
		needs.Metadata = append(needs.Metadata, provenance.AllHeaders)
	}
	return needs
}

// Message is a record with what it passes on. Key is nil if it has none.
type Message struct {
	Key     []byte
	Headers []provenance.Header
	Payload []byte
}

// WithKeyHeader returns the headers for a broker whose messages have no key.
func (m Message) WithKeyHeader() []provenance.Header {
	if m.Key == nil {
		return m.Headers
	}
	others := slices.DeleteFunc(slices.Clone(m.Headers), func(h provenance.Header) bool { return strings.EqualFold(h.Name, keyHeader) })
	return append(others, provenance.Header{Name: keyHeader, Value: string(m.Key)})
}

// Carry returns a sink that puts each record in the outbox together with what it passes on, for Unpack.
// unfit says why the broker cannot take a header, or returns "". It may be nil.
func (p Passing) Carry(outbox *Outbox, unfit func(provenance.Header) string) connector.Sink {
	if len(p.Pass) == 0 {
		return outbox
	}
	return &carrier{Outbox: outbox, Passing: p, unfit: unfit}
}

// In an outbox a record follows a uint32 length and a list of headers, of which one with no name is the key.
// That takes more room than any broker's own encoding, so limits on size hold for the whole.
const lengthSize = 4

// Unpack reads what was taken from the outbox.
func (p Passing) Unpack(packed []byte) Message {
	if len(p.Pass) == 0 {
		return Message{Payload: packed}
	}
	end := lengthSize + binary.LittleEndian.Uint32(packed)
	m := Message{Payload: packed[end:]}
	for _, h := range provenance.ParseHeaders(packed[lengthSize:end]) {
		if h.Name == "" {
			m.Key = append([]byte{}, h.Value...)
		} else {
			m.Headers = append(m.Headers, h)
		}
	}
	return m
}

type carrier struct {
	*Outbox
	Passing
	unfit   func(provenance.Header) string
	origins provenance.Table
}

// Trace implements [connector.Tracer].
func (c *carrier) Trace(origins provenance.Table) { c.origins = origins }

func (c *carrier) Write(ctx context.Context, records abi.Records) (refused []connector.Refused, _ error) {
	var all abi.Records
	var packed []byte
	for origin, record := range records.All() {
		m := c.messageOf(origin)
		if reason := c.check(m); reason != "" {
			refused = append(refused, connector.Refused{Origin: origin, Bytes: bytes.Clone(record), Reason: reason})
			continue
		}
		if m.Key != nil {
			m.Headers = append(m.Headers, provenance.Header{Value: string(m.Key)})
		}
		packed = provenance.AppendHeaders(append(packed[:0], make([]byte, lengthSize)...), m.Headers)
		binary.LittleEndian.PutUint32(packed, uint32(len(packed)-lengthSize))
		packed = append(packed, record...)
		all = all.Append(origin, packed)
	}
	tooLarge, err := c.Outbox.Write(ctx, all)
	for _, r := range tooLarge {
		r.Bytes = c.Unpack(r.Bytes).Payload
		refused = append(refused, r)
	}
	slices.SortStableFunc(refused, func(a, b connector.Refused) int { return cmp.Compare(a.Origin, b.Origin) })
	return refused, err
}

func (c *carrier) messageOf(origin uint32) (m Message) {
	for _, name := range []string{"header." + keyHeader, "key"} {
		if key, found := c.origins.Meta(origin, name); found && c.PassesKey() {
			m.Key = append([]byte{}, key...)
		}
	}
	if list, found := c.origins.Meta(origin, provenance.AllHeaders); found && slices.Contains(c.Pass, passHeaders) {
		// Those of NATS are orders to its server, such as to purge a subject.
		m.Headers = slices.DeleteFunc(provenance.ParseHeaders(list), func(h provenance.Header) bool {
			return h.Name == "" || strings.EqualFold(h.Name, SelfHeader) || strings.HasPrefix(strings.ToLower(h.Name), "nats-")
		})
	}
	return m
}

func (c *carrier) check(m Message) (reason string) {
	if c.unfit == nil {
		return ""
	}
	for _, h := range m.WithKeyHeader() {
		if reason := c.unfit(h); reason != "" {
			return fmt.Sprintf("its header %.64q cannot be passed on: %s", h.Name, reason)
		}
	}
	return ""
}
