package web

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/spool"
	"github.com/weir/weir/host/internal/provenance"
)

// layout is how to read a request's body.
type layout struct {
	decode.Options
	// headless says that it is CSV with no header, and that the application names no columns.
	headless bool
}

// layoutOf lets the Content-Type settle what the application's options leave open.
func layoutOf(r *http.Request, options decode.Options) (layout, error) {
	if options.Format == decode.Bytes {
		return layout{Options: options}, nil
	}
	media, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if options.Format == "" {
		options.Format = decode.JSON
		isCSV := media == "text/csv" || media == "application/csv" || media == "text/tab-separated-values"
		// Options that only CSV has make it the default.
		if isCSV || !strings.Contains(media, "json") && options.Validate() != nil {
			options.Format = decode.CSV
		}
		if options.Validate() != nil {
			options = decode.Options{Format: options.Format, Encoding: options.Encoding}
		}
	}
	// JSON is UTF-8 whatever a sender's library declares: RFC 8259, sections 8.1 and 11.
	if options.Encoding == "" && options.Format != decode.JSON && !strings.Contains(media, "json") {
		options.Encoding = params["charset"]
		if options.Validate() != nil {
			return layout{}, fmt.Errorf("the charset %.40q is not known", options.Encoding)
		}
	}
	l := layout{Options: options}
	switch header := strings.ToLower(params["header"]); { // RFC 4180, section 3
	case options.Format != decode.CSV:
	case header == "absent":
		l.Header = 0
		l.headless = len(options.Columns) == 0
	case header == "present":
		l.Header = max(options.Header, 1)
	}
	return l, nil
}

// headersOf leaves out those that look like secrets, since they would be stored and could be shown.
func headersOf(r *http.Request) (headers []provenance.Header) {
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if !secretName.MatchString(name) {
			headers = append(headers, provenance.Header{Name: name, Value: strings.Join(r.Header[name], ", ")})
		}
	}
	return headers
}

const keyHeader = "Idempotency-Key"

// keyOf returns the key of a request whose body has been written to a digest.
func keyOf(r *http.Request, body hash.Hash) (key spool.Key) {
	name := sha256.Sum256([]byte(r.URL.Path + "\x00" + r.Header.Get(keyHeader)))
	copy(key.Name[:], name[:])
	copy(key.Content[:], body.Sum(nil))
	return key
}
