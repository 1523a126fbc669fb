package web

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/connector/spool"
	"github.com/weir/weir/internal/strict"
)

// reply is the body of every answer.
type reply struct {
	Accepted int     `json:"accepted"`
	Rejected int     `json:"rejected"`
	Errors   []fault `json:"errors,omitempty"`
	Error    string  `json:"error,omitempty"`
	status   int
}

// fault is a part of a body that is not a record.
type fault struct {
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
}

func refusal(status int, format string, args ...any) reply {
	return reply{status: status, Error: fmt.Sprintf(format, args...)}
}

type handler struct {
	options SourceOptions
	token   string
	spool   *spool.Spool
	log     *slog.Logger

	told     sync.Map     // the guesses about bodies that were logged
	buffered atomic.Int64 // bytes of frames not yet stored
	refusing atomic.Int64 // when the spool last refused a request, in Unix nanoseconds; 0 if it is well
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := h.admit(r)
	if answer.status == 0 {
		answer = h.receive(w, r)
	}
	switch answer.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1") // checkpoints come about that often
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(remote.Timeout))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(answer.status)
	_ = json.NewEncoder(w).Encode(answer) // a sender that has gone will send again
}

// admit returns the zero reply for a request whose body may be read.
func (h *handler) admit(r *http.Request) reply {
	switch {
	case h.token != "" && !h.authorized(r):
		return refusal(http.StatusUnauthorized, "send the token as Authorization: Bearer TOKEN")
	case h.token == "" && r.Header.Get("Origin") != "":
		return refusal(http.StatusForbidden, "a listener without a token takes no requests from web pages")
	case h.options.Path != "" && r.URL.Path != h.options.Path:
		return refusal(http.StatusNotFound, "records go to %s", h.options.Path)
	case r.Method != http.MethodPost:
		return refusal(http.StatusMethodNotAllowed, "send records with POST")
	case strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "multipart/"):
		return refusal(http.StatusUnsupportedMediaType, "send the records as the body, not in a form: with curl, --data-binary @FILE")
	case r.ContentLength > h.maxBody():
		return h.explain(&http.MaxBytesError{})
	}
	return reply{}
}

func (h *handler) maxBody() int64 { return int64(cmp.Or(h.options.MaxBody, defaultMaxBody)) }

func (h *handler) authorized(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(h.token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// receive stores all of a body or none of it.
func (h *handler) receive(w http.ResponseWriter, r *http.Request) reply {
	body := http.MaxBytesReader(w, r.Body, h.maxBody())
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		plain, err := gzip.NewReader(body)
		if err != nil {
			return h.explain(err)
		}
		body = http.MaxBytesReader(w, plain, h.maxBody())
	default:
		return refusal(http.StatusUnsupportedMediaType, "the only Content-Encoding taken is gzip")
	}
	options, err := layoutOf(r, h.options.Decode)
	if err != nil {
		return refusal(http.StatusUnsupportedMediaType, "%v", err)
	}
	var frame spool.Frame
	about := spool.About{CSV: options.Format == decode.CSV}
	if h.spool.Metadata {
		about.Headers = headersOf(r)
	}
	if about.CSV || about.Headers != nil {
		frame.Describe(about)
	}
	digest, hasKey := sha256.New(), r.Header.Get(keyHeader) != ""
	if hasKey {
		body = io.NopCloser(io.TeeReader(body, digest))
	}
	described := frame.Size()
	answer := h.decode(body, options, &frame)
	defer h.buffered.Add(described - frame.Size())
	if answer.status != http.StatusOK {
		return answer
	}
	if hasKey {
		frame.SetKey(keyOf(r, digest))
	}
	return h.store(&frame, answer)
}

func (h *handler) store(frame *spool.Frame, answer reply) reply {
	err := h.spool.Append(frame)
	if errors.Is(err, spool.ErrKeyReused) {
		return refusal(http.StatusUnprocessableEntity, "this %s came before with another body; nothing was stored", keyHeader)
	}
	h.logRefusals(err)
	switch {
	case errors.Is(err, spool.ErrFull):
		return refusal(http.StatusTooManyRequests, "%v; nothing was stored", err)
	case errors.Is(err, spool.ErrSealed):
		return refusal(http.StatusServiceUnavailable, "%v; nothing was stored", err)
	case err != nil:
		return refusal(http.StatusServiceUnavailable, "the records could not be stored")
	}
	return answer
}

func (h *handler) decode(body io.Reader, options layout, frame *spool.Frame) reply {
	answer := reply{status: http.StatusOK}
	watched := &watchedReader{Reader: body}
	reader := decode.NewReader(decode.Input{
		Reader: watched, Name: "body", Log: h.log, Told: &h.told, Whole: true, Headless: options.headless,
		// A body may be a gzip file, whatever its Content-Encoding.
		Limit: func(plain io.Reader) io.Reader { return http.MaxBytesReader(nil, io.NopCloser(plain), h.maxBody()) },
	}, options.Options)
	for chunk := (connector.Chunk{}); ; chunk = (connector.Chunk{Records: chunk.Records[:0]}) {
		err := reader.Read(&chunk, connector.ChunkBytes)
		if watched.err != nil || err != nil && !errors.Is(err, io.EOF) {
			return h.explain(cmp.Or(watched.err, err))
		} else if err != nil {
			break
		}
		if options.Format == decode.Bytes && len(chunk.Rejected) > 0 {
			return refusal(http.StatusRequestEntityTooLarge, "the body is one record, and %s", chunk.Rejected[0].Reason)
		}
		answer.count(&chunk)
		before := frame.Size()
		frame.Add(&chunk)
		if buffered := h.buffered.Add(frame.Size() - before); frame.Size() > h.spool.MaxFrame() {
			return refusal(http.StatusRequestEntityTooLarge, "one request's records may take %v of the spool; send fewer at a time", strict.Size(h.spool.MaxFrame()))
		} else if buffered > maxBuffered {
			return refusal(http.StatusTooManyRequests, "too many large requests at once; nothing was stored")
		}
	}
	if answer.Accepted > 0 {
		return answer
	}
	answer.status = http.StatusBadRequest
	answer.Error = "no record could be read as " + options.Format + "; nothing was stored"
	if options.Format == decode.JSON && h.options.Decode.Format == "" && answer.Rejected > 0 {
		answer.Error += "; for CSV, send Content-Type: text/csv"
	} else if options.Format == decode.CSV && answer.Rejected == 0 {
		answer.Error += "; if the first row is no header, send Content-Type: text/csv; header=absent"
	}
	return answer
}

func (r *reply) count(chunk *connector.Chunk) {
	r.Accepted += chunk.Count
	r.Rejected += len(chunk.Rejected)
	for i, rejected := range chunk.Rejected {
		if len(r.Errors) < maxListed {
			r.Errors = append(r.Errors, fault{rejected.Position, rejected.Reason})
		}
		// The spool numbers records its own way, so the line goes in the reason.
		chunk.Rejected[i].Reason = fmt.Sprintf("%s %d of its request: %s", chunk.Place.Unit, rejected.Position, rejected.Reason)
	}
}

func (h *handler) explain(err error) reply {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refusal(http.StatusRequestEntityTooLarge, "the body is larger than max_body, %v", strict.Size(h.maxBody()))
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return refusal(http.StatusRequestTimeout, "the body came too slowly; nothing was stored")
	}
	return refusal(http.StatusBadRequest, "%v; nothing was stored", err)
}

// logRefusals logs when the spool starts to refuse requests, and when it has stopped for a while.
func (h *handler) logRefusals(err error) {
	const calm = 5 * time.Second
	now, last := time.Now().UnixNano(), h.refusing.Load()
	switch {
	case errors.Is(err, spool.ErrSealed):
	case err != nil && h.refusing.Swap(now) == 0:
		h.log.Warn("asking senders to retry", "cause", err)
	case err == nil && last != 0 && now-last > int64(calm) && h.refusing.CompareAndSwap(last, 0):
		h.log.Info("taking every request again")
	}
}

// watchedReader remembers a failure, so that a body cut short is never taken for a whole one.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}
