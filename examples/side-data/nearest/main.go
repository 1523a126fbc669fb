// Nearest names the port that is nearest to each record's lat and lon. It reads the ports from the stage's file.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

type port struct {
	Name     string
	Lat, Lon float64
}

func init() { sdk.RegisterStateless(setup) }

func main() {}

func setup([]byte) (sdk.Operator, error) {
	text, err := os.ReadFile("/ports")
	if err != nil {
		return sdk.Operator{}, fmt.Errorf("the stage needs files: {ports: PATH}: %w", err)
	}
	var ports []port
	if err := json.Unmarshal(text, &ports); err != nil {
		return sdk.Operator{}, fmt.Errorf("/ports: %w", err)
	}
	if len(ports) == 0 {
		return sdk.Operator{}, errors.New("/ports lists no port")
	}
	reader := field.NewReader(field.Path{"lat"}, field.Path{"lon"})
	var line []byte
	return sdk.Operator{Record: func(record []byte, out *sdk.Output) error {
		if err := reader.Read(record); err != nil {
			return err
		}
		lat, hasLat := reader.Float(0)
		lon, hasLon := reader.Float(1)
		if !hasLat || !hasLon {
			return errors.New("lat and lon must be numbers")
		}
		line = field.AppendString(append(line[:0], `{"port":`...), []byte(nearest(ports, lat, lon)))
		line = append(append(append(line, `,"seen":`...), record...), '}')
		out.Emit(line)
		return nil
	}}, nil
}

// nearest goes by the cosine of the angle between two points of a sphere.
func nearest(ports []port, lat, lon float64) (name string) {
	const radian = math.Pi / 180
	best := math.Inf(-1)
	for _, p := range ports {
		closeness := math.Sin(lat*radian)*math.Sin(p.Lat*radian) + math.Cos(lat*radian)*math.Cos(p.Lat*radian)*math.Cos((lon-p.Lon)*radian)
		if closeness > best {
			best = closeness
			name = p.Name
		}
	}
	return name
}
