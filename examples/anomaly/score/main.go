// Score says how many standard deviations each reading lies from its sensor's recent mean.
// It raises an alarm past a threshold, and when a sensor falls silent:
//
//	config: {threshold: 4, silence: 5m}
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

const (
	// The mean and the variance follow about the last memory readings, and are trusted after warmUp.
	memory = 100
	warmUp = 10
	// maxValue keeps the variance finite.
	maxValue = 1e100
)

// sensor is what is kept for each key.
type sensor struct {
	Count    int     `json:"count"`
	Mean     float64 `json:"mean"`
	Variance float64 `json:"variance"`
	Heard    int64   `json:"heard"`
}

type scorer struct {
	threshold float64
	silence   time.Duration
	reader    *field.Reader
}

func init() { sdk.RegisterKeyedWith(setup) }

func main() {}

func setup(text []byte) (sdk.Keyed[sensor], error) {
	var config struct {
		Threshold float64
		Silence   string
	}
	invalid := json.Unmarshal(text, &config)
	silence, err := time.ParseDuration(config.Silence)
	if invalid != nil || err != nil || config.Threshold <= 0 || silence <= 0 {
		return sdk.Keyed[sensor]{}, errors.New("the config needs threshold, a number above 0, and silence, such as 5m")
	}
	s := scorer{config.Threshold, silence, field.NewReader(field.Path{"value"})}
	return sdk.Keyed[sensor]{Record: s.record, Timer: silent}, nil
}

func (s scorer) record(record []byte, state *sensor, out *sdk.Output) error {
	if err := s.reader.Read(record); err != nil {
		return err
	}
	value, ok := s.reader.Float(0)
	if !ok || math.Abs(value) > maxValue {
		return errors.New("its value is not a usable number")
	}
	score, alarm := state.score(value), "null"
	if score > s.threshold {
		alarm = `"anomaly"`
	}
	state.learn(value)
	state.Heard = max(state.Heard, out.Time()) // Readings may be out of order.
	out.SetTimer(state.Heard + int64(s.silence))
	out.EmitString(fmt.Sprintf(`{"sensor":%s,"time":%q,"count":%d,"alarm":%s,"value":%v,"score":%.1f}`, out.Key(), when(out), state.Count, alarm, value, score))
	return nil
}

func silent(state *sensor, out *sdk.Output) error {
	if !out.Ending() { // The end of the input is no sensor's fault.
		out.EmitString(fmt.Sprintf(`{"sensor":%s,"time":%q,"count":%d,"alarm":"silence"}`, out.Key(), when(out), state.Count))
	}
	return nil
}

func when(out *sdk.Output) string { return time.Unix(0, out.Time()).UTC().Format(time.RFC3339) }

func (s *sensor) score(value float64) float64 {
	if s.Count < warmUp {
		return 0
	}
	const leastDeviation = 1e-9 // of a sensor that has never moved
	return math.Abs(value-s.Mean) / max(math.Sqrt(s.Variance), leastDeviation)
}

func (s *sensor) learn(value float64) {
	s.Count++
	weight, step := 1/float64(min(s.Count, memory)), value-s.Mean
	s.Mean += weight * step
	s.Variance = (1 - weight) * (s.Variance + weight*step*step)
}
