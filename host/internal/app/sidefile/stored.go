package sidefile

import (
	"context"
	"fmt"
	"io"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/overlay"
)

// partSize is the most of a file in one blob. Changing it would change the identity of every stage with a large file.
const partSize = 16 << 20

// Store puts the files in a cluster, which is sent only the parts that it lacks.
func (l *Local) Store(ctx context.Context, caller overlay.Caller) (deployment.Files, error) {
	stored := deployment.Files{}
	for name, content := range l.Files {
		stored[name] = []string{}
		buffer := make([]byte, min(partSize, content.Size()))
		for at := int64(0); at < content.Size(); at += partSize {
			part := buffer[:min(partSize, content.Size()-at)]
			if n, err := content.ReadAt(part, at); n < len(part) {
				return nil, fmt.Errorf("reading the file %s: %w", name, err)
			}
			hash, err := overlay.PutBlob(ctx, caller, part)
			if err != nil {
				return nil, fmt.Errorf("sending the file %s: %w", name, err)
			}
			stored[name] = append(stored[name], hash)
		}
	}
	return stored, nil
}

// Fetch returns views of a host's own copy of the files, after it has got the parts that it lacks.
func Fetch(ctx context.Context, node *overlay.Node, stored deployment.Files) (sandbox.Files, error) {
	files := sandbox.Files{}
	for name, hashes := range stored {
		var whole parts
		var size int64
		for _, hash := range hashes {
			part, err := node.OpenBlob(ctx, hash)
			if err != nil {
				return nil, fmt.Errorf("the file %s: %w", name, err)
			}
			whole = append(whole, part)
			size += part.Size()
		}
		files[name] = io.NewSectionReader(whole, 0, size)
	}
	return files, nil
}

// parts follow each other in a file.
type parts []*io.SectionReader

func (p parts) ReadAt(buffer []byte, offset int64) (total int, err error) {
	for _, part := range p {
		if offset >= part.Size() {
			offset -= part.Size()
			continue
		}
		want := int(min(int64(len(buffer)-total), part.Size()-offset))
		if n, err := part.ReadAt(buffer[total:total+want], offset); n < want {
			// A guest must not take a copy that was cut short for the end of its file.
			return total + n, fmt.Errorf("this host's copy is damaged: %v", err) //nolint:errorlint // It may be io.EOF.
		}
		total += want
		if total == len(buffer) {
			return total, nil
		}
		offset = 0
	}
	return total, io.EOF
}
