// Thumbnail turns a JPEG, PNG or GIF picture into a JPEG that fits in a square.
// It does not turn a photograph as its Exif data may ask.
//
//	config: {size: 160}
package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/gif"
	"image/jpeg"
	_ "image/png"

	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

const (
	// maxPixels keeps a small file that claims to be vast from using up the memory.
	maxPixels = 64_000_000
	// samples is how many points each way are averaged for one pixel.
	samples = 4
)

func init() { sdk.RegisterStateless(setup) }

func setup(config []byte) (sdk.Operator, error) {
	size, ok := field.Get(config, "size").Int()
	if !ok || size < 1 || size > 4096 {
		return sdk.Operator{}, errors.New("the config needs size, the longer side in pixels, from 1 to 4096")
	}
	return sdk.Operator{Record: func(record []byte, out *sdk.Output) error {
		picture, err := decode(record)
		if err != nil {
			return err
		}
		var small bytes.Buffer
		if err := jpeg.Encode(&small, shrink(picture, int(size)), nil); err != nil {
			return err
		}
		out.Emit(small.Bytes())
		return nil
	}}, nil
}

func decode(file []byte) (image.Image, error) {
	about, _, err := image.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("not a picture: %w", err)
	}
	if pixels := about.Width * about.Height; pixels < 1 || pixels > maxPixels {
		return nil, fmt.Errorf("the picture is %d by %d, and must have from 1 to %d pixels", about.Width, about.Height, maxPixels)
	}
	picture, _, err := image.Decode(bytes.NewReader(file))
	return picture, err
}

// shrink keeps the proportions, and never enlarges.
func shrink(picture image.Image, size int) image.Image {
	from := picture.Bounds()
	longer := max(from.Dx(), from.Dy(), size)
	width, height := max(1, from.Dx()*size/longer), max(1, from.Dy()*size/longer)
	small := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			area := image.Rect(x*from.Dx()/width, y*from.Dy()/height, (x+1)*from.Dx()/width, (y+1)*from.Dy()/height)
			small.SetRGBA(x, y, average(picture, area.Add(from.Min)))
		}
	}
	return small
}

// average is the colour of an area, on white where it is transparent.
func average(picture image.Image, area image.Rectangle) color.RGBA {
	const opaque = 0xffff
	var red, green, blue uint32
	for i := range samples * samples {
		r, g, b, alpha := picture.At(area.Min.X+i%samples*area.Dx()/samples, area.Min.Y+i/samples*area.Dy()/samples).RGBA()
		red += r + opaque - alpha
		green += g + opaque - alpha
		blue += b + opaque - alpha
	}
	const scale = samples * samples << 8
	return color.RGBA{R: uint8(red / scale), G: uint8(green / scale), B: uint8(blue / scale), A: 0xff}
}

func main() {}
