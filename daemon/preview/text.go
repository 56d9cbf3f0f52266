package preview

import (
	"image"
	"image/color"
	"slices"
	"strings"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
)

const (
	lineHeight = 15
	baseline   = 11
)

// writer draws text.
type writer struct{ face font.Face }

func newWriter() writer {
	regular, err := opentype.Parse(goregular.TTF)
	if err != nil {
		panic(err) // The font is part of the program.
	}
	face, err := opentype.NewFace(regular, &opentype.FaceOptions{Size: 12, DPI: 72, Hinting: font.HintingFull})
	if err != nil {
		panic(err)
	}
	return writer{face}
}

func (w writer) width(text string) int { return font.MeasureString(w.face, text).Ceil() }

// write draws a line whose top left corner is at.
func (w writer) write(canvas *image.RGBA, at image.Point, text string, colour color.RGBA) {
	(&font.Drawer{Dst: canvas, Src: image.NewUniform(colour), Face: w.face, Dot: fixed.P(at.X, at.Y+baseline)}).DrawString(text)
}

// tag writes on a patch of colour, moved left as far as it must to stay whole.
func (w writer) tag(canvas *image.RGBA, at image.Point, text string, ground color.RGBA) {
	const margin = 3
	text = w.fit(text, canvas.Rect.Dx()-2*margin)
	size, ink := image.Pt(w.width(text)+2*margin, lineHeight), white
	if color.GrayModel.Convert(ground).(color.Gray).Y > 125 {
		ink = black
	}
	at.X = max(min(at.X, canvas.Rect.Dx()-size.X), 0)
	fill(canvas, image.Rectangle{at, at.Add(size)}, ground)
	w.write(canvas, at.Add(image.Pt(margin, 0)), text, ink)
}

// fit makes text one line of at most a width, by cutting out its middle: both ends of a path matter.
func (w writer) fit(text string, width int) string {
	letters := []rune(strings.Join(strings.Fields(text), " "))
	line := string(letters)
	for half := min(len(letters), width) / 2; half > 0 && w.width(line) > width; half-- {
		line = string(slices.Concat(letters[:half], []rune("…"), letters[len(letters)-half:]))
	}
	return line
}
