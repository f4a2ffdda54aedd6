"""Feeds, as sites write them."""

SITEMAP = """<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"
  xmlns:news="http://www.google.com/schemas/sitemap-news/0.9"
  xmlns:image="http://www.google.com/schemas/sitemap-image/1.1">
<url><loc>https://avis.example/0.html</loc>
  <news:news><news:publication_date>2027-01-02T09:30:00+01:00</news:publication_date>
  <news:title>Storm</news:title><news:keywords>weather, roads</news:keywords></news:news>
  <image:image><image:loc>https://avis.example/0.jpg</image:loc></image:image></url>
</urlset>"""


def rss(*titles, site="https://avis.example", more=""):
    items = "".join(
        f'<item><guid isPermaLink="false">guid-{n}</guid><title>{title}</title>'
        f"<link>{site}/{n}.html?utm_source=rss</link>{more}</item>"
        for n, title in enumerate(titles)
    )
    return f'<?xml version="1.0"?><rss version="2.0"><channel>{items}</channel></rss>'
