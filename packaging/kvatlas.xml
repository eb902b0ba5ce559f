<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-kvatlas+json">
    <comment>kvatlas result</comment>
    <sub-class-of type="application/json"/>
    <icon name="kvatlas"/>
    <glob pattern="*.kvatlas.json"/>
    <magic priority="80">
      <match type="string" offset="0:16" value="&quot;format&quot;: &quot;kvatlas"/>
    </magic>
  </mime-type>
</mime-info>
