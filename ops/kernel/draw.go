package kernel

import "github.com/shardfeed/shardfeed/ops/sample"

// Scratch is one worker's reusable memory. The zero value is ready to use.
type Scratch struct{ middle, resampled, stage, lines buffer }

// bandBytes is about how much is drawn at a time: little enough that fetching the rows to come, the arithmetic,
// and storing the rows just made all overlap.
const bandBytes = 4 << 10

// Draw writes the whole canvas of a window on src. An image has 1 or 3 channels; other kinds have one.
//
// The field's kind overrules the window's filter: masks take the nearest pixel and are padded with 255, and depth and
// mattes are bilinear. Where a depth field names invalid values, zeros are holes and are never blended.
func (s *Scratch) Draw(dst Target, src sample.Plane, f *sample.Field, w *Window) {
	pixel := src.C * src.Type.Size()
	bandRows := (bandBytes/(max(w.CanvasW, 1)*pixel) + rowsAtOnce) &^ (rowsAtOnce - 1)
	c := s.newCanvas(dst, src, f.Kind, w, bandRows)
	if w.Keep.W != w.CanvasW || w.Keep.H != w.CanvasH {
		c.pad(w, bandRows)
	}
	if !w.keepsNothing() {
		s.drawKept(&c, src, f, w, bandRows)
	}
	if c.stream {
		fence()
	}
}

func (w *Window) keepsNothing() bool { return w.Keep.W <= 0 || w.Keep.H <= 0 }

// drawKept goes down the source in bands, whichever way up they land.
func (s *Scratch) drawKept(c *canvas, src sample.Plane, f *sample.Field, w *Window, bandRows int) {
	a := arrangement{pixel: src.C * src.Type.Size(), mirror: w.FlipX}
	_, a.plane = c.band(0)
	keptBytes := w.Keep.W * a.pixel

	var r resampler
	var ahead lookahead
	if w.Resamples() {
		r = newResampler(src, f, w)
		ahead = s.newLookahead(r.src, r.values*src.Type.Size(), r.y.hi-r.y.lo)
	} else {
		kept := rowsOf(src, w.Src.X+w.Keep.X, w.Src.Y+w.Keep.Y)
		if a.copies() && !w.FlipY && keptBytes == kept.stride && keptBytes == c.rowBytes {
			c.emit(0, w.Y, kept.row(0, keptBytes*w.Keep.H))
			return
		}
		ahead = s.newLookahead(kept, keptBytes, w.Keep.H)
	}

	for from := 0; from < w.Keep.H; from += bandRows {
		n, y := min(bandRows, w.Keep.H-from), w.Y+from
		if w.FlipY {
			y = w.Y + w.Keep.H - from - n
		}
		band, _ := c.band(y)
		band.at += w.X * a.pixel / c.planes
		if w.FlipY {
			band = band.skip(n - 1)
			band.stride = -band.stride
		}
		switch {
		case r.x == nil:
			ahead.fetch(from + n)
			a.arrange(band, ahead.src.skip(from), w.Keep.W, n)
		case a.copies():
			s.resample(band, &r, &ahead, from, n)
		default:
			resampled := rows{s.resampled.take(keptBytes * n), 0, keptBytes}
			s.resample(resampled, &r, &ahead, from, n)
			a.arrange(band, resampled, w.Keep.W, n)
		}
		c.commit(y, n)
	}
}
