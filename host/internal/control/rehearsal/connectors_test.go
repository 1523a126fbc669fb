package rehearsal

import (
	"bytes"
	"context"
	"testing"

	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

func TestACancelledRehearsalLeavesNoWriteBehind(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var text bytes.Buffer
	w, err := openWriter(ctx, files.SinkOptions{Format: decode.JSON}, &text)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	cancel()
	_, err = w.Process(ctx, sandbox.Input{Records: abi.Records{}.Append(0, []byte(`{"n":1}`))}, nil)
	if got := text.String(); err != nil || got != "{\"n\":1}\n" {
		t.Errorf("when Process returned %v, the text was %q", err, got)
	}
}
