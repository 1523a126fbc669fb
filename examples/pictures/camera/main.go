// Camera draws pictures into a folder, each a disc of some colour on a gradient.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

func main() {
	dir := flag.String("dir", "inbox", "the folder to fill")
	count := flag.Int("count", 10, "how many pictures to draw")
	width := flag.Int("width", 1024, "their width in pixels")
	every := flag.Duration("every", 0, "the pause after each")
	flag.Parse()
	if err := os.MkdirAll(*dir, 0o777); err != nil {
		log.Fatal(err)
	}
	began := time.Now().Format("20060102-150405.000")
	for i := range *count {
		var file bytes.Buffer
		if err := jpeg.Encode(&file, draw(*width, *width*3/4), nil); err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(*dir, fmt.Sprintf("%s-%04d.jpg", began, i)), file.Bytes(), 0o666); err != nil {
			log.Fatal(err)
		}
		time.Sleep(*every)
	}
}

func draw(width, height int) image.Image {
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	disc := color.RGBA{R: uint8(rand.Uint32()), G: uint8(rand.Uint32()), B: uint8(rand.Uint32()), A: 0xff}
	for y := range height {
		for x := range width {
			shade := color.RGBA{R: uint8(0xff * x / width), G: uint8(0xff * y / height), B: 0x80, A: 0xff}
			if dx, dy := x-width/2, y-height/2; dx*dx+dy*dy < height*height/9 {
				shade = disc
			}
			picture.SetRGBA(x, y, shade)
		}
	}
	return picture
}
