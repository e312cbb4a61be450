package declare

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sparkyard/sparkyard/fsm/lazy"
)

const (
	maxFileBytes = 1 << 20
	// maxDepth keeps the parser, which recurses, within its stack.
	maxDepth = 32

	escapeHint = "HCL reads ${ and %{ itself: to pass on text such as Spark's ${env:X}, write $${env:X}"
)

var (
	unescaped = lazy.Regexp(`(^|[^$])\$\{|(^|[^%])%\{`)
	lineEnd   = lazy.Regexp(`[ \t]*(\r\n?|\n)`)
)

// source is a parsed file and the faults found in it so far.
type source struct {
	path   string
	text   []byte
	root   *hclsyntax.Body
	faults []fault
}

type fault struct {
	at      hcl.Range
	message string
}

func place(at hcl.Range) string { return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line) }

func (s *source) fail(at hcl.Range, format string, args ...any) {
	s.faults = append(s.faults, fault{at, fmt.Sprintf(format, args...)})
}

// errors returns the faults from top to bottom, the first for each place.
func (s *source) errors() []error {
	slices.SortStableFunc(s.faults, func(a, b fault) int { return cmp.Compare(a.at.Start.Byte, b.at.Start.Byte) })
	var all []error
	for _, f := range slices.CompactFunc(s.faults, func(a, b fault) bool { return a.at == b.at }) {
		all = append(all, fmt.Errorf("%s: %s", place(f.at), f.message))
	}
	return all
}

func parse(path string) (*source, error) {
	text, err := load(path)
	if err != nil {
		return nil, err
	}
	tokens, _ := hclsyntax.LexConfig(text, path, hcl.InitialPos) // ParseConfig reports the same faults
	if at, deep := tooDeep(tokens); deep {
		return nil, fmt.Errorf("%s: brackets are nested more than %d deep", place(at), maxDepth)
	}
	file, diagnostics := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	if diagnostics.HasErrors() {
		// Those after the first are mostly its echoes.
		return nil, syntaxError(path, text, diagnostics[0])
	}
	return &source{path: path, text: text, root: file.Body.(*hclsyntax.Body)}, nil
}

func load(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB for one file", path)
	}
	// HCL would keep what cannot be seen at a line's end inside a heredoc, and refuse it after the marker.
	return lineEnd().ReplaceAll(append(text, '\n'), []byte("\n")), nil
}

func tooDeep(tokens hclsyntax.Tokens) (hcl.Range, bool) {
	depth := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if depth++; depth > maxDepth {
				return token.Range, true
			}
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth--
		}
	}
	return hcl.Range{}, false
}

func syntaxError(path string, text []byte, d *hcl.Diagnostic) error {
	if d.Subject == nil {
		return fmt.Errorf("%s: %s", path, d.Summary)
	}
	if r, _ := utf8.DecodeRune(d.Subject.SliceBytes(text)); r != utf8.RuneError && !strconv.IsPrint(r) && r != '\n' {
		return fmt.Errorf("%s: column %d holds an invisible character (%U); remove or retype it", place(*d.Subject), d.Subject.Start.Column, r)
	}
	// Inside ${ } HCL's detail quotes the text, which may be part of a password.
	if lines := bytes.Split(text, []byte("\n")); unescaped().Match(lines[min(d.Subject.Start.Line, len(lines))-1]) {
		return fmt.Errorf("%s: %s. %s", place(*d.Subject), d.Summary, escapeHint)
	}
	return fmt.Errorf("%s: %s. %s", place(*d.Subject), d.Summary, d.Detail)
}
