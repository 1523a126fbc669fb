package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/host/internal/cluster/admin"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// KeyState is what a keyed stage has stored for one key.
type KeyState struct {
	// Stage is the service's name. A repeat gets a number: score, score-2.
	Stage string          `json:"stage"`
	Key   json.RawMessage `json:"key"`
	// Part tells apart the entries of a stage that keeps several for a key, such as one for each window.
	Part  json.RawMessage `json:"part,omitempty"`
	State json.RawMessage `json:"state"`
	// Base64 says that the state is not JSON, so that State is a string of its bytes.
	Base64 bool      `json:"base64,omitempty"`
	Timer  time.Time `json:"timer,omitzero"`
}

// State has an application take a checkpoint, and yields its keyed state at that or, if it is held up, at
// the last. Keys come in no particular order. key is JSON and chooses one, unless it is nil.
func (c *Client) State(ctx context.Context, app string, key json.RawMessage) iter.Seq2[KeyState, error] {
	return func(yield func(KeyState, error) bool) {
		request := admin.StateRequest{App: app}
		if key != nil {
			request.Key = field.Parse(key)
			if len(request.Key) == 0 {
				yield(KeyState{}, fmt.Errorf("the key %s is not JSON", key))
				return
			}
			request.Key = keyed.AppendCanonical(nil, request.Key)
		}
		for {
			page, err := call(ctx, c, admin.State, request)
			if err != nil {
				yield(KeyState{}, err)
			}
			if page.Reading == "" {
				return
			}
			request.Reading = page.Reading
			for _, entry := range abi.Records(page.Entries).All() {
				if !yield(keyStateOf(page.Stage, entry), nil) {
					request.Close = true
					_, _ = call(ctx, c, admin.State, request) // Otherwise it expires.
					return
				}
			}
		}
	}
}

func keyStateOf(stage string, entry keyed.Entry) KeyState {
	key, part, parted := bytes.Cut(entry.Key(), []byte{0})
	s := KeyState{Stage: stage}
	s.Key, _ = jsonOrBase64(key)
	if parted {
		s.Part, _ = jsonOrBase64(part)
	}
	s.State, s.Base64 = jsonOrBase64(entry.State())
	if entry.Timer() != keyed.NoTimer {
		s.Timer = time.Unix(0, entry.Timer()).UTC()
	}
	return s
}

func jsonOrBase64(stored []byte) (text json.RawMessage, encoded bool) {
	if json.Valid(stored) && utf8.Valid(stored) {
		return stored, false
	}
	text, _ = json.Marshal(stored) // Bytes always encode.
	return text, true
}
