package preview

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// MaxRows is the most rows on a sheet.
const MaxRows = 256

const (
	// maxPieces is the most frames, crops or draws of one field that a row shows. They are spread over all of them.
	maxPieces  = 6
	maxLegend  = 64
	panelGap   = 2
	cardGap    = 12
	sheetWidth = maxPieces*(panelSide+cardGap) + cardGap
)

var (
	black = color.RGBA{0, 0, 0, 255}
	white = color.RGBA{255, 255, 255, 255}
	paper = color.RGBA{24, 26, 30, 255}
	faint = color.RGBA{155, 162, 174, 255}
)

// sheet is a contact sheet in the making. Each row is a card: its pictures, and two lines of text.
type sheet struct {
	*Batch
	writer
	legendOf *field // the mask whose numbers the classes name
	legend   map[int64]color.RGBA
}

// Sheet draws the first rows.
func (b *Batch) Sheet(rows int) *image.RGBA {
	s := &sheet{Batch: b, writer: newWriter(), legend: map[int64]color.RGBA{}}
	if k := slices.IndexFunc(b.fields, ofKind(sample.Mask)); k >= 0 {
		s.legendOf = b.fields[k]
	}
	var cards []*image.RGBA
	for row := range rows {
		cards = append(cards, s.card(row))
	}
	body := flow(cards, sheetWidth-2*cardGap, cardGap)
	if len(s.legend) > 0 {
		body = flow([]*image.RGBA{body, s.drawLegend(body.Rect.Dx())}, 0, cardGap)
	}
	page := newCanvas(body.Rect.Size().Add(image.Pt(2*cardGap, 2*cardGap)))
	put(page, body, image.Pt(cardGap, cardGap))
	return page
}

// card puts stills side by side, and gives each field with several pieces a strip.
func (s *sheet) card(row int) *image.RGBA {
	var strips []*image.RGBA
	for _, f := range s.fields {
		if !f.Kind.Spatial() {
			continue
		}
		var panels []*image.RGBA
		n := f.pieces()
		for k := range min(n, maxPieces) {
			panels = append(panels, s.panel(f, place{row, k * (n - 1) / max(min(n, maxPieces)-1, 1), n}))
		}
		if f.name != f.Kind.String() {
			s.tag(panels[0], image.Point{}, f.name, black)
		}
		strips = append(strips, flow(panels, sheetWidth, panelGap))
	}
	pictures := flow(strips, sheetWidth-2*cardGap, panelGap)
	width, top := max(pictures.Rect.Dx(), panelSide), pictures.Rect.Dy()+panelGap
	card, at := newCanvas(image.Pt(width, top+2*lineHeight)), place{row, 0, 1}
	put(card, pictures, image.Point{})
	key := string(s.listing.AppendKey(nil, int(s.find("", named("index")).integer(at, 0))))
	s.write(card, image.Pt(0, top), s.fit(key, width), faint)
	s.write(card, image.Pt(0, top+lineHeight), s.fit(s.caption(at), width), white)
	return card
}

// caption gives a row's labels and texts.
func (s *sheet) caption(at place) string {
	var parts []string
	if s.find("", named("valid")).integer(at, 0) == 0 {
		parts = append(parts, "not valid")
	}
	source := s.listing.Fields()
	label := slices.IndexFunc(source, func(f sample.Field) bool { return f.Kind == sample.Label })
	for _, f := range s.fields {
		switch {
		case f.Kind == sample.Text:
			parts = append(parts, s.Text[f.name][at.row])
		case f.Name == dataset.SourceID: // The key says as much.
		case f.Kind == sample.Label && f.Name == source[label].Name && f.Name != dataset.SourceIndex:
			parts = append(parts, s.className(f.integer(at, 0)))
		case f.Kind == sample.Label || f.Name == "num_boxes":
			parts = append(parts, fmt.Sprint(f.name, " ", f.integer(at, 0)))
		case f.Kind == sample.Array:
			parts = append(parts, fmt.Sprint(f.name, " ", f.rows.Shape))
		}
	}
	return strings.Join(parts, " · ")
}

func (s *sheet) className(class int64) string {
	if names := s.listing.Classes(); class >= 0 && class < int64(len(names)) && names[class] != "" {
		return names[class]
	}
	return strconv.FormatInt(class, 10)
}

func (s *sheet) drawLegend(width int) *image.RGBA {
	var entries []*image.RGBA
	classes := slices.Sorted(maps.Keys(s.legend))
	for _, class := range classes[:min(len(classes), maxLegend)] {
		name := strconv.FormatInt(class, 10)
		if s.className(class) != name && !slices.ContainsFunc(s.listing.Fields(), func(f sample.Field) bool { return f.Kind == sample.Label }) {
			name = s.fit(name+" "+s.className(class), panelSide)
		}
		entry := newCanvas(image.Pt(lineHeight+s.width(name), lineHeight))
		fill(entry, image.Rect(0, 2, baseline, baseline+2), s.legend[class])
		s.write(entry, image.Pt(lineHeight, 0), name, white)
		entries = append(entries, entry)
	}
	return flow(entries, width, cardGap/2)
}

// flow lays pictures out like words, in lines of at most a width.
func flow(pictures []*image.RGBA, width, gap int) *image.RGBA {
	var next, size image.Point
	corners := make([]image.Point, len(pictures))
	for k, p := range pictures {
		if k > 0 && next.X+p.Rect.Dx() > width {
			next = image.Pt(0, size.Y+gap)
		}
		corners[k], size = next, image.Pt(max(size.X, next.X+p.Rect.Dx()), max(size.Y, next.Y+p.Rect.Dy()))
		next.X += p.Rect.Dx() + gap
	}
	canvas := newCanvas(size)
	for k, p := range pictures {
		put(canvas, p, corners[k])
	}
	return canvas
}

func newCanvas(size image.Point) *image.RGBA {
	canvas := image.NewRGBA(image.Rectangle{Max: size})
	fill(canvas, canvas.Rect, paper)
	return canvas
}

func put(canvas, picture *image.RGBA, at image.Point) {
	draw.Draw(canvas, picture.Rect.Add(at), picture, image.Point{}, draw.Src)
}
