package order

import (
	"slices"
	"testing"

	"github.com/weir/weir/host/internal/connector"
)

func TestAChunkFillsTheRoomThatItIsGiven(t *testing.T) {
	records := slices.Repeat([]string{`{"t":"2024-01-01T00:00:00Z"}`}, 10_000)
	members := []Member{newTopic("a", 1, records).member(true), newTopic("b", 2, records).member(true)}
	source, err := (&Options{By: "t"}).Open(connector.Env{}, members, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	for _, room := range []int{0, 4 * connector.ChunkBytes} {
		chunk := connector.Chunk{Room: room}
		err := source.Read(t.Context(), &chunk, len(records))
		if want := max(room, connector.ChunkBytes); err != nil || len(chunk.Records) < want || len(chunk.Records) > want+100 {
			t.Errorf("with room for %d bytes it read %d: %v", room, len(chunk.Records), err)
		}
	}
}
