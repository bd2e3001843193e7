package decode

import "fmt"

// prefix recognises a format of graphics instructions by the top bits of its first word.
type prefix struct {
	kind        string
	mask, match uint32
}

const (
	image         = "an image instruction"
	export        = "an export"
	interpolation = "an interpolation"
	parameterLoad = "a load of a pixel's parameters"
)

var (
	gfx9Graphics  = []prefix{{image, 0xfc000000, 0xf0000000}, {export, 0xfc000000, 0xc4000000}, {interpolation, 0xfc000000, 0xd4000000}}
	gfx10Graphics = []prefix{{image, 0xfc000000, 0xf0000000}, {export, 0xfc000000, 0xf8000000}, {interpolation, 0xfc000000, 0xc8000000}}
	gfx11Graphics = []prefix{
		{image, 0xfc000000, 0xf0000000}, {export, 0xfc000000, 0xf8000000},
		{interpolation, 0xff000000, 0xcd000000}, {parameterLoad, 0xff000000, 0xce000000},
	}
	gfx12Graphics = []prefix{
		{image, 0xfc000000, 0xd0000000}, {image, 0xfc000000, 0xe4000000}, {export, 0xfc000000, 0xf8000000},
		{interpolation, 0xff000000, 0xcd000000}, {parameterLoad, 0xff000000, 0xce000000},
	}
)

// explain returns the error for a word that starts none of the decoded formats.
func (g *generation) explain(word uint32) error {
	for _, p := range g.graphics {
		if word&p.mask == p.match {
			return fmt.Errorf("%s: %w", p.kind, ErrGraphics)
		}
	}
	return ErrUnknown
}
