package ops

type reencode struct {
	Quality int `json:"quality" default:"95" min:"1" max:"100" help:"The JPEG quality."`
}

// The picture stays a JPEG until it is drawn, so the cache can hold that, and a crop decodes only its own part.
func (o *reencode) stage() stage {
	return stage{kinds: images, apply: func(p *picture, _ *random) {
		if plane := p.pixels(); p.err == nil {
			p.encoded, p.err = p.scratch.Decoder.EncodeJPEG(p.encoded[:0], plane, o.Quality)
			p.jpeg, p.plane.Pix = p.encoded, nil
		}
	}}
}
