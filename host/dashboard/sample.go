package dashboard

import (
	"context"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

// sampled is a record of the live sample.
type sampled struct {
	Text string `json:"text"`
	// Size is set if Text is only the record's start, and Binary if it has U+FFFD for bytes that are not UTF-8.
	Size   int  `json:"size,omitempty"`
	Binary bool `json:"binary,omitempty"`
}

// tail returns a few of the records that have passed since the same reader last asked.
func (c *cluster) tail(ctx context.Context, query question) ([]sampled, error) {
	stage, _ := strconv.Atoi(query.Get("stage")) // With none it is the sinks.
	options := host.TailOptions{Stage: stage, Room: sampleRoom, Longest: sampleLongest, Reader: "page " + query.Get("reader")}
	records := []sampled{}
	for sample, err := range c.client.Tail(ctx, query.Get("app"), options) {
		for _, record := range sample.Records[:min(len(sample.Records), sampleRecords)] {
			records = append(records, asText(record))
		}
		return records, err
	}
	return records, nil
}

func asText(record status.Record) sampled {
	if record.Size > len(record.Bytes) {
		// The cut may be within a character, so the text says nothing of the record's encoding.
		return sampled{Text: strings.ToValidUTF8(string(record.Bytes), "\uFFFD"), Size: record.Size}
	}
	return sampled{Text: strings.ToValidUTF8(string(record.Bytes), "\uFFFD"), Binary: !utf8.Valid(record.Bytes)}
}
