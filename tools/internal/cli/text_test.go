package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/overlay"
)

// saveAsPowerShell writes UTF-16 with a mark and CRLF.
func saveAsPowerShell(t *testing.T, line string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	data, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(line + "\r\n"))
	if err == nil {
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFilesThatPowerShellSavedAreRead(t *testing.T) {
	record, config := saveAsPowerShell(t, `{"é":2}`), saveAsPowerShell(t, `{"where":"é > 1"}`)
	var out strings.Builder
	if code := Run(t.Context(), []string{"test", "filter", "--config", "@" + config, "--input", record, "--expect", record}, nil, &out, &out); code != 0 {
		t.Errorf("exit %d: %s", code, &out)
	}
	out.Reset()
	Run(t.Context(), []string{"host", "--name", "a", "--listen", "127.0.0.1:0", "--token-file", saveAsPowerShell(t, overlay.NewToken().Text()), "--data", record}, nil, &out, &out)
	if !strings.Contains(out.String(), record) {
		t.Errorf("the host did not get as far as its data folder, which is a file: %s", &out)
	}
}

func TestASampleOfWhichNothingCanBeReadFails(t *testing.T) {
	var out strings.Builder
	code := Run(t.Context(), []string{"test", "filter", "--config", `{"where":"a > 1"}`, "--input", "-"}, strings.NewReader("caf\xe9\n"), &out, &out)
	if code != 1 || !strings.Contains(out.String(), "set encoding") || !strings.Contains(out.String(), "nothing in the input") {
		t.Errorf("exit %d: %s", code, &out)
	}
}
