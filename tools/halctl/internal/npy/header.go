package npy

import (
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
)

// header is the Python dictionary at the start of a file, such as
//
//	{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
type header struct {
	descr
	fortran bool
	shape   []int
}

func parseHeader(text string) (header, error) {
	var h header
	s := scanner{text}
	missing := map[string]bool{"descr": true, "fortran_order": true, "shape": true}
	err := s.list("{", "}", func() error {
		key, err := s.quoted()
		switch {
		case err != nil:
			return err
		case !missing[key]:
			return errorf(hal.ErrMalformed, "the header has an unknown or repeated key %.40q", key)
		case !s.accept(":"):
			return s.want("a colon")
		}
		delete(missing, key)
		switch key {
		case "descr":
			return h.parseType(&s)
		case "shape":
			return h.parseShape(&s)
		}
		if h.fortran = s.accept("True"); !h.fortran && !s.accept("False") {
			return s.want("True or False")
		}
		return nil
	})
	switch {
	case err != nil:
		return h, err
	case len(missing) > 0:
		return h, errorf(hal.ErrMalformed, "the header lacks one of descr, fortran_order and shape")
	case strings.TrimSpace(s.rest) != "":
		return h, s.want("its end")
	}
	return h, nil
}

func (h *header) parseType(s *scanner) error {
	if s.accept("[") || s.accept("(") {
		return errorf(hal.ErrUnsupported, "the array has a structured type; save each field as an array of its own")
	}
	text, err := s.quoted()
	if err != nil {
		return err
	}
	h.descr, err = parseDescr(text)
	return err
}

func (h *header) parseShape(s *scanner) error {
	return s.list("(", ")", func() error {
		n, err := s.natural()
		h.shape = append(h.shape, n)
		return err
	})
}

// scanner reads the few Python literals that a header holds.
type scanner struct{ rest string }

func (s *scanner) skipSpace() { s.rest = strings.TrimLeft(s.rest, " \t\r\n") }

// accept consumes token if it comes next.
func (s *scanner) accept(token string) bool {
	s.skipSpace()
	var ok bool
	s.rest, ok = strings.CutPrefix(s.rest, token)
	return ok
}

func (s *scanner) want(what string) error {
	return errorf(hal.ErrMalformed, "in the header, want %s, found %.20q", what, strings.TrimSpace(s.rest))
}

// list calls item for each element between the brackets. A comma may follow the last.
func (s *scanner) list(opening, closing string, item func() error) error {
	if !s.accept(opening) {
		return s.want(opening)
	}
	for !s.accept(closing) {
		if err := item(); err != nil {
			return err
		}
		if !s.accept(",") && !strings.HasPrefix(s.rest, closing) {
			return s.want("a comma or " + closing)
		}
	}
	return nil
}

func (s *scanner) quoted() (string, error) {
	for _, quote := range []string{`'`, `"`} {
		if !s.accept(quote) {
			continue
		}
		text, rest, closed := strings.Cut(s.rest, quote)
		if !closed {
			return "", s.want("a closing quote")
		}
		s.rest = rest
		return text, nil
	}
	return "", s.want("a string")
}

func (s *scanner) natural() (int, error) {
	s.skipSpace()
	rest := strings.TrimLeft(s.rest, "0123456789")
	n, err := strconv.Atoi(s.rest[:len(s.rest)-len(rest)])
	if err != nil {
		return 0, s.want("the size of a dimension")
	}
	s.rest = strings.TrimPrefix(rest, "L") // as Python 2 wrote a long
	return n, nil
}
