package strict

import (
	"fmt"
	"io"
	"os"
)

// ReadFile returns the whole of a file, or refuses one of more than limit bytes without reading the rest.
func ReadFile(path string, limit Size) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(path, file, limit)
}

// ReadAll is [ReadFile] for a file that is open. The name is for errors.
func ReadAll(name string, file io.Reader, limit Size) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if Size(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %v", name, limit)
	}
	return data, err
}
